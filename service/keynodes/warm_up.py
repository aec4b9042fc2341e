"""Compiles the kernels, or loads them from the cache, by calling each on a tiny problem.

There are two halves of about equal cost, so that two workers can compile side by side.
"""

from dataclasses import replace

import numpy as np

from keynodes.drift.counter import DriftCounter
from keynodes.drift.histograms import DriftReference, Histogram
from keynodes.encoding.encoder import Inputs
from keynodes.inference.kernels import are_familiar
from keynodes.inference.shapley import Explainer
from keynodes.key_nodes.influence import shuffled_outputs
from keynodes.network.network import Network
from keynodes.options import TrainingOptions
from keynodes.pipeline import plan
from keynodes.tables import read_table
from keynodes.training.auto import choose_recipes
from keynodes.training.derived.candidates import compile_screening
from keynodes.training.examples import Examples
from keynodes.training.learner import Learner
from keynodes.training.problem import Problem, build_problem
from keynodes.training.step_rules.state import initial_state
from keynodes.transfer import apply_functions

_ROWS = 20
_OPTIONS = TrainingOptions(target="y", effort="fast")


def compile_kernels() -> None:
    """Compile every kernel, so that no job or request has to."""
    compile_training()
    compile_the_rest()


def compile_training() -> None:
    problem, network = _tiny_problem()
    numbers, slots = np.zeros((_ROWS, 1), np.float32), np.zeros((_ROWS, 2), np.int32)
    inputs = Inputs(numbers[:, :0].copy(), slots, numbers, numbers)  # encoding is the other half's
    learner = Learner(network, Examples(problem.encoder, inputs, problem.targets), numbers)
    recipe = choose_recipes(problem, _OPTIONS.algorithm, "fast")[0]
    state, rows = initial_state(learner, recipe, _ROWS, 1.0), np.arange(_ROWS)
    learner.take_steps(rows, np.zeros(1, np.float32), state.optimizer, state.constants, 0)


def compile_the_rest() -> None:
    problem, network = _tiny_problem()
    values, columns = problem.values, problem.encoder.columns
    shuffled_outputs(network, problem.encoder.encode(values), np.arange(_ROWS))
    network.forward(problem.encoder.encode(values))
    Explainer(network, problem.targets.loss, values).explain(values, np.zeros(_ROWS, np.intp))
    are_familiar(values, np.zeros((len(values), 3)))
    histograms = [Histogram.of_numbers(np.sort(one)) for one in values]
    reference = DriftReference(inputs=histograms, answers={}, independent_share=1)
    DriftCounter(reference, columns, 0).count("", columns, values)
    apply_functions(["sigmoid"], np.zeros((1, 1), np.float32))
    compile_screening()


def _tiny_problem() -> tuple[Problem, Network]:
    x = np.linspace(0, 1, _ROWS)
    table = read_table({"x": x, "level": ["a", "b"] * (_ROWS // 2), "y": x > 0.5})
    problem = build_problem(plan(table, _OPTIONS), _OPTIONS.algorithm, 1, np.random.default_rng(0))
    links, outgoing = (
        np.zeros((problem.encoder.height, 1), np.float32),
        np.zeros((1, 1), np.float32),
    )
    empty, functions = Network.empty(problem.encoder, 1), np.zeros(1, np.int32)
    return problem, replace(empty, links=links, functions=functions, outgoing=outgoing)
