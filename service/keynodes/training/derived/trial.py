"""A small, quick network on each fold, by which sets of derived inputs are compared."""

import math

import numpy as np

from keynodes.encoding.derivations import DerivedInput
from keynodes.network.network import Network
from keynodes.options.algorithm import Algorithm, TransferFunction
from keynodes.training.growth import grow
from keynodes.training.portfolio import usual_batch_size
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log, Run

_MOST_TIME = 0.2  # of a time limit
_LUCK = 5  # rows' worth of error that an input saves by being chosen on the rows that judge it
_ROUNDING = 1e-6  # of the target's variance
_PROBED_ROWS = 6_000
_TRIAL = 92  # names the streams of random numbers


class OutOfTimeError(Exception):
    """The search has had its share of the time limit."""


class Trial:
    def __init__(self, problem: Problem, run: Run, is_additive: bool) -> None:
        """An additive network has linear nodes, so it only sums each input's own curve."""
        folds, self._encoder, self._targets = problem.folds, problem.encoder, problem.targets
        self._probed = folds[0].held_out[:_PROBED_ROWS]
        self._probed_values = problem.values.take(self._probed, axis=1)
        examples, recipe = problem.examples(problem.encoder.columns), _recipe(problem, is_additive)

        def train(index: int) -> Network | None:
            if run.time_used > _MOST_TIME:
                return None
            return grow(examples, folds[index], recipe, run.random(_TRIAL, index), Log(run))

        self._networks = [network for network in run.map(train, range(len(folds))) if network]
        if len(self._networks) < len(folds):
            raise OutOfTimeError
        self.raw = np.zeros_like(problem.y)  # for the rows that are held out
        for network, fold in zip(self._networks, folds, strict=True):
            self.raw[fold.held_out] = network.forward(examples.inputs.take(fold.held_out))
        rows = np.concatenate([fold.held_out for fold in folds])
        self._errors = problem.targets.row_errors(self.raw[rows], rows).astype(float)
        self._ends = np.cumsum([len(fold.held_out) for fold in folds])
        self.error = float(self._errors.mean())

    def lead(self, other: Trial, more_inputs: int) -> float:
        """In standard errors, beyond what choosing this many more inputs would gain by luck.

        The rows' spread misses the luck of each fit, which the folds' spread shows.
        """
        gains, rows = other._errors - self._errors, len(self._errors)
        luck = _LUCK * more_inputs * other.error / rows + _ROUNDING
        by_fold = [part.mean() for part in np.split(gains, self._ends[:-1])]
        variance = max(gains.var() / rows, np.var(by_fold) / max(len(by_fold) - 1, 1))
        return float((gains.mean() - luck) / math.sqrt(variance + 1e-60))

    def reliance(self, derived: DerivedInput) -> float:
        """The error of the first fold with this input shuffled."""
        encoder, values = self._encoder, self._probed_values.copy()
        for place, (_, feature) in enumerate(encoder.derived, len(encoder.columns)):
            if feature.derived_input == derived:
                values[place] = np.roll(values[place], 1)
        raw = self._networks[0].forward(encoder.encode_derived(values))
        return float(self._targets.row_errors(raw, self._probed).mean())


def _recipe(problem: Problem, is_additive: bool) -> Recipe:
    rows = len(problem.folds[0].training)
    seen = max(58_000, min(22 * rows, 1_200 * rows**0.55))
    epochs = round(seen / max(rows, 128))
    functions: list[TransferFunction] = (
        ["identity"] if is_additive else ["bell", "piecewise_linear"]
    )
    return Recipe(
        Algorithm(patience=math.ceil(0.5 * epochs)),
        hidden_functions=tuple(name for name in functions for _ in range(32)),
        node_batches=(32 * len(functions),),
        batch_size=min(rows, round(usual_batch_size(rows, problem.encoder))),
        epochs=epochs,
        learning_rate=0.03,
        segment_rate=0.3,
        weight_decay=0.02,
        group_shrinkage=0.03,
        direct_links=not problem.targets.classes,
        outgoing_rate=0.5,
    )
