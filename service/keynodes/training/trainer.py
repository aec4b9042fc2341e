"""The one trainer: it moves a set of hidden nodes, and keeps their best weights by validation."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.errors import TrainingError
from keynodes.network.network import Network
from keynodes.training.curve import Curve
from keynodes.training.divergence import DivergenceCheck
from keynodes.training.examples import Examples
from keynodes.training.folds import Fold
from keynodes.training.learner import Learner
from keynodes.training.merging import TOLERANCE, prune
from keynodes.training.paced_learner import PacedLearner
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log
from keynodes.training.skip_learning import Skipper, usual_threshold
from keynodes.training.step_rules import STEP_RULES, StepRule, run_epochs
from keynodes.training.step_rules.batches import Batches
from keynodes.training.step_rules.state import initial_state
from keynodes.weighted import weighted_mean

_SHORTEST_INTERVAL = 10  # steps between two checks, or two choices of the rows to skip
_LEAST_GAIN = 0.002  # of the squared validation error, to count against `patience`
_FIRST_PRUNING, _PRUNING_SPACING = 50, 1.3  # epochs, and their growth from one to the next
_CENTRING_ROWS = 50_000
_MOST_RECOVERIES, _RECOVERY_CUT = 20, 0.25
_DIVERGED = (
    "Training diverged and did not recover: lower `algorithm.learning_rate` or "
    "`algorithm.momentum`."
)


class Trained(NamedTuple):
    network: Network
    errors_before: Floats  # of each stopping row
    errors: Floats
    epoch: int  # that the weights are from


class _Best(NamedTuple):
    learner: Learner
    learned: Floats
    errors: Floats
    error: float
    epoch: int = 0


def train_nodes(
    nodes: Network,
    offset: Floats,
    examples: Examples,
    fold: Fold,
    recipe: Recipe,
    random: np.random.Generator,
    log: Log,
    *,
    frozen_nodes: int = 0,
    curve: Curve | None = None,
) -> Trained:
    """Train `nodes` to add to `offset` what it lacks of the targets."""
    curve = curve or Curve(log)
    examples = replace(examples, targets=examples.targets.smoothed(recipe.label_smoothing))
    return _Fit(nodes, offset, examples, fold, recipe, random, log, frozen_nodes, curve).run()


class _Fit:
    def __init__(
        self,
        nodes: Network,
        offset: Floats,
        examples: Examples,
        fold: Fold,
        recipe: Recipe,
        random: np.random.Generator,
        log: Log,
        frozen_nodes: int,
        curve: Curve,
    ) -> None:
        self._nodes, self._offset, self._examples, self._fold = nodes, offset, examples, fold
        self._recipe, self._random, self._log, self._curve = recipe, random, log, curve
        self._frozen_nodes, self._algorithm = frozen_nodes, recipe.algorithm
        algorithm, rows = recipe.algorithm, fold.training
        self._rows = np.sort(rows) if algorithm.batch_size == "full" else rows  # kinder to caches
        self._checks = algorithm.validation_checks
        self._interval = max(1, _SHORTEST_INTERVAL * recipe.batch_size // len(rows))
        threshold = algorithm.skip_threshold or usual_threshold(algorithm, examples.targets)
        self._skipper = Skipper(self._rows, threshold)
        self._epoch = self._last_gain = self._recoveries = 0
        self._next_pruning = min(_FIRST_PRUNING, recipe.epochs / 2)

        self._unexplained = _unexplained(examples, offset, fold)
        self._learner = self._new_learner(nodes, offset)
        self._divergence = DivergenceCheck(self._learner, self._rows)
        self._learner.measure(fold.stopping)
        errors = self._learner.errors[fold.stopping]
        self._error = self._lowest = self._to_beat = float(errors.mean())
        self._best = _Best(self._learner, self._learner.learned.copy(), errors, self._error)
        if algorithm.initial_weights == "random":  # their own noise has to be unlearned too
            self._unexplained = max(self._unexplained, math.sqrt(self._error))
        self._rule = self._new_rule()

    def run(self) -> Trained:
        before, patience = self._best.errors, self._algorithm.patience or math.inf
        if not self._checks:
            self._record()
        is_over, last = False, self._recipe.stop_epoch or self._recipe.epochs
        while not is_over:
            epochs = min(self._stride(), last - self._epoch)
            self._learn(epochs)
            if self._has_diverged():
                self._recover()
                is_over = self._log.run.is_out_of_time
                continue
            self._epoch += epochs
            self._validate()
            is_over = self._log.run.is_out_of_time or self._epoch >= min(
                last, self._last_gain + patience
            )
            if self._algorithm.prunes and self._epoch >= self._next_pruning and not is_over:
                self._next_pruning = self._epoch * _PRUNING_SPACING
                self._prune()
            self._record(is_last=is_over)
        if self._recoveries:
            self._learner.measure(self._rows, self._rule.state.candidate)
            if self._divergence.sees_nothing_learned():
                raise TrainingError(_DIVERGED)
        if self._algorithm.prunes:
            self._prune_best()
        self._curve.report_rollbacks()
        best = self._best
        network = best.learner.network(best.learned)
        network = self._centred(network) if self._recipe.huber else network
        return Trained(network, before, best.errors, best.epoch)

    def _centred(self, network: Network) -> Network:
        """Huber's loss leaves skewed residuals with a mean, which the output biases take up."""
        rows, targets = self._fold.training[:_CENTRING_ROWS], self._examples.targets
        residuals = targets.loss.residuals(self._raw(network, rows), targets.y[rows])
        return network.with_biases_added(weighted_mean(residuals, targets.weights(rows)))

    def _raw(self, network: Network, rows: Indices) -> Floats:
        inputs = self._examples.inputs.take(rows)
        return self._offset[rows] + network.forward(inputs) - self._nodes.direct_outputs(inputs)

    def _new_learner(self, network: Network, offset: Floats) -> PacedLearner:
        learner = PacedLearner(network, self._examples, offset, self._log.run)
        if hardest := self._recipe.huber * self._unexplained:
            learner.objective = learner.objective._replace(parameter=hardest)
        return learner

    def _stride(self) -> int:
        """Epochs to the next check. With no set number, the curve is fine throughout."""
        if self._checks:
            return -(-self._recipe.epochs // self._checks)
        return max(min(self._interval, -(-self._recipe.epochs // 100)), self._epoch // 25)

    def _learn(self, epochs: int) -> None:
        if not self._algorithm.skip_learning:
            run_epochs(self._rule, self._rows, self._epoch, epochs, self._log.run)
            return
        interval, end = max(self._interval, epochs // 8), self._epoch + epochs
        interval = -(-epochs // max(1, epochs // interval))
        for first in range(self._epoch, end, interval):
            active = self._skipper.choose(self._learner)
            if not self._rule.backtracks:  # whose gradient must be that of its loss
                self._learner.objective = self._learner.objective._replace(
                    minimum_error=self._skipper.minimum_error
                )
            run_epochs(self._rule, active, first, min(interval, end - first), self._log.run)
            if self._log.run.is_out_of_time:
                return

    def _has_diverged(self) -> bool:
        if self._rule.backtracks:  # it takes back any step that does harm
            return False
        return self._divergence.sees_divergence(self._recipe.learning_rate)

    def _recover(self) -> None:
        """Go back to the best weights with a smaller rate. The lost epochs are run again."""
        self._recoveries += 1
        rate = self._recipe.learning_rate * _RECOVERY_CUT
        if self._recoveries > _MOST_RECOVERIES:
            raise TrainingError(_DIVERGED)
        self._log.event(
            "rollback", f"Training diverged. Went back to the best weights, with η at {rate:.3g}."
        )
        self._recipe = replace(self._recipe, learning_rate=rate)
        self._take_up(self._best.learner.network(self._best.learned))

    def _validate(self) -> None:
        learner, best, stopping = self._learner, self._best, self._fold.stopping
        learner.measure(stopping, self._rule.state.candidate)
        errors = learner.errors[stopping]
        error = self._error = float(errors.mean())
        is_smaller = learner.hidden_nodes < best.learner.hidden_nodes
        is_better = error < best.error or self._recipe.stop_epoch is not None
        if is_better or (is_smaller and error <= self._lowest * (1 + 2 * TOLERANCE)):
            weights = self._rule.state.candidate.copy()
            self._best = _Best(learner, weights, errors, error, self._epoch)
            self._lowest = min(self._lowest, error)
        if error < self._to_beat or self._recipe.stop_epoch:
            self._last_gain, self._to_beat = self._epoch, error * (1 - _LEAST_GAIN)

    def _prune(self) -> None:
        network, stopping = self._learner.network(self._rule.state.candidate), self._fold.stopping
        raw = self._raw(network, stopping)
        smaller = prune(network, raw, self._examples, self._fold, self._algorithm, self._log)
        if smaller is not network:
            self._take_up(smaller)
            self._validate()

    def _prune_best(self) -> None:
        """The best weights may date from before the last changes."""
        best = self._best
        if best.learner.hidden_nodes != self._learner.hidden_nodes:
            self._log.event(
                "rollback",
                f"Went back to the best weights, which have {best.learner.hidden_nodes} nodes.",
            )
        self._take_up(best.learner.network(best.learned))
        self._error = self._lowest = best.error
        self._prune()
        if self._curve.last.get("hidden_nodes") != self._hidden_nodes:
            self._record(is_last=True)

    def _take_up(self, network: Network) -> None:
        """Go on from another network. The biases that it has learned become part of the offset."""
        biases = network.output_biases - self._nodes.output_biases
        offset, old = self._offset + biases, self._rule.state
        self._learner = self._new_learner(network, offset)
        self._divergence, self._rule = DivergenceCheck(self._learner, self._rows), self._new_rule()
        state = self._rule.state
        state.rollbacks = old.rollbacks
        if self._rule.backtracks:
            state.learning_rate, state.momentum = old.learning_rate, old.momentum

    def _new_rule(self) -> StepRule:
        learner, recipe, rows = self._learner, self._recipe, len(self._rows)
        return STEP_RULES[self._algorithm.step_rule](
            Batches(learner, recipe, rows, self._random, self._log),
            initial_state(learner, recipe, rows, self._unexplained),
        )

    def _record(self, *, is_last: bool = False) -> None:
        learner, state, targets = self._learner, self._rule.state, self._examples.targets
        is_point = self._curve.wants_point or (is_last and bool(self._log.stage))
        rows = self._rows
        if self._checks:  # its few epochs would not hide the cost of a pass at every check
            rows = self._fold.training[: max(256, self._stride() * len(rows) // 8)]
        if is_point or (self._algorithm.skip_learning and not self._checks):
            learner.measure(rows, state.candidate)
            if len(rows) == len(self._rows):
                self._skipper.note_full_pass()
        if is_point:
            self._curve.add(
                state.rollbacks,
                training_error=targets.loss.error(learner.errors[rows].mean(dtype=float)),
                validation_error=targets.loss.error(self._error),
                learning_rate=state.learning_rate,
                momentum=state.momentum,
                hidden_nodes=self._hidden_nodes,
                skipped=self._skipper.skipped,
            )
            state.rollbacks = 0

    @property
    def _hidden_nodes(self) -> int:
        return self._frozen_nodes + self._learner.hidden_nodes


def _unexplained(examples: Examples, offset: Floats, fold: Fold) -> float:
    rows, targets = fold.training[:2_000], examples.targets
    return targets.loss.residual_scale(float(targets.row_errors(offset[rows], rows).mean()))
