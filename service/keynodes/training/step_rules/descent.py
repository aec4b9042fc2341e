"""Steps with momentum at a planned rate, either plain or scaled by recent gradient size (Adam)."""

import math

import numpy as np

from keynodes.arrays import Floats, Indices, aligned_zeros
from keynodes.kernels.forward import BIAS, FIRST_LINK
from keynodes.kernels.steps import Constants, Motion
from keynodes.training.learner import Learner
from keynodes.training.recipe import Recipe

_WARMING_STEPS = 50
_SIZE_MEMORY = 0.98
_WIDE = 32  # inputs, above which many small steps add up to too large a one at a node


class Descent:
    def __init__(self, learner: Learner, recipe: Recipe, rows: int, unexplained: float) -> None:
        """`unexplained` is the size of what is left to learn, in the outputs' units."""
        self._learner, self._recipe, self._steps = learner, recipe, 0
        self._is_scaled = recipe.algorithm.step_rule == "scaled"
        self.learning_rate, self.momentum = recipe.learning_rate, recipe.algorithm.momentum
        encoder, shape = learner.examples.encoder, learner.learned.shape
        bounds, piecewise = encoder.spans.bounds, encoder.spans.piecewise

        rates = np.ones(shape[1], np.float32)
        rates[FIRST_LINK : bounds[piecewise] if piecewise else FIRST_LINK] = recipe.segment_rate
        rates[bounds[:piecewise]] = 1
        self._scale = 1.0
        if self._is_scaled:
            rates[FIRST_LINK : encoder.height] *= min(1, math.sqrt(_WIDE / len(encoder.features)))
            rates[encoder.height :] = unexplained
            self._scale = 1 / unexplained**2
        decays = np.full(shape[1], recipe.weight_decay, np.float32)
        decays[BIAS] = decays[-learner.examples.targets.size :] = 0
        owners = np.full(shape[1], -1, np.int32)
        owners[: encoder.height] = encoder.owners

        size, average = (
            aligned_zeros(len(learner.learned) * self._is_scaled, *shape[1:]) for _ in "ab"
        )
        average[:] = learner.learned[: len(average)]
        spreads = np.zeros(len(encoder.columns) + 1, np.float32)
        self._motion = Motion(aligned_zeros(*shape), size, average, rates, decays, owners, spreads)
        # A useless input still pulls on its weights by chance, this much against the noise.
        chance = math.sqrt(min(1, recipe.batch_size / rows))
        shrinkage = recipe.group_shrinkage * chance * math.sqrt(learner.hidden_nodes)
        steps = recipe.epochs * max(1, round(rows / recipe.batch_size))
        self._constants = Constants(
            self.momentum,
            _SIZE_MEMORY,
            1 - min(1, 20 / steps),
            shrinkage * float(rates[FIRST_LINK]),
        )

    @property
    def candidate(self) -> Floats:
        """The weights to validate and keep."""
        return self._motion.average if self._is_scaled else self._learner.learned

    def advance(self, order: Indices, steps: int, start: float, end: float) -> None:
        """Take `steps` over these rows, which are the stretch from `start` to `end` of training."""
        rates = np.full(steps, self._recipe.learning_rate, np.float32)
        if self._recipe.algorithm.annealing:
            rates *= 1 - (start + (end - start) / steps * np.arange(steps))
        if self._is_scaled and self._steps < _WARMING_STEPS:
            rates *= np.minimum(
                1, np.arange(self._steps + 1, self._steps + steps + 1) / _WARMING_STEPS
            )
        self._learner.take_steps(
            order, rates, self._motion, self._constants, self._steps, self._scale
        )
        self._steps += steps
        self.learning_rate = float(rates[-1])
