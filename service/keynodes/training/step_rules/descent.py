"""Steps with momentum at a planned rate, either plain or scaled by recent gradient size (Adam)."""

import math
from functools import lru_cache

import numpy as np

from keynodes.arrays import Floats, Indices, Mask, Slots, aligned_zeros
from keynodes.encoding.encoder import Encoder
from keynodes.kernels.backward import Noise
from keynodes.kernels.forward import BIAS, CHUNK, FIRST_LINK
from keynodes.kernels.lanes import LANES
from keynodes.kernels.steps import Constants, Motion
from keynodes.training.learner import Learner
from keynodes.training.recipe import Recipe
from keynodes.training.step_rules.coupling import new_bends, new_whitening

_WARMING_STEPS = 50
_SIZE_MEMORY = 0.98
_DRAWS = 4_999
_FEWEST_LINKS = 3
_WIDE = 32  # inputs, above which many small steps add up to too large a one at a node


class Descent:
    def __init__(self, learner: Learner, recipe: Recipe, rows: int, unexplained: float) -> None:
        """`unexplained` is the size of what is left to learn, in the outputs' units."""
        self._learner, self._recipe, self._steps = learner, recipe, 0
        self._is_scaled = recipe.algorithm.step_rule == "scaled"
        self.learning_rate, self.momentum = recipe.learning_rate, recipe.algorithm.momentum
        encoder, shape = learner.examples.encoder, learner.learned.shape
        outputs, rises = learner.examples.targets.size, _rises(encoder, shape[1])

        rates = np.where(rises, recipe.segment_rate, 1).astype(np.float32)
        self._scale, link_rate = 1.0, 1.0
        if self._is_scaled:
            link_rate = min(1, math.sqrt(_WIDE / len(encoder.features)))
            rates[FIRST_LINK : encoder.height] *= link_rate
            rates[encoder.height :] = unexplained * recipe.outgoing_rate
            self._scale = 1 / unexplained**2
        decays = (recipe.weight_decay + rises * recipe.segment_decay).astype(np.float32)
        decays[BIAS] = decays[-outputs:] = 0
        owners = np.append(encoder.owners, np.full(2 * outputs, -1, np.int32))
        linked = _cut_links(learner, owners, recipe.fan_in)
        swapped = len(encoder.features) if recipe.swapping else 0
        learner.noise = _noise(recipe.dropout, recipe.swapping, swapped)

        kept = (len(learner.learned) if self._is_scaled else 0, *shape[1:])
        velocity, size, average = aligned_zeros(*shape), aligned_zeros(*kept), aligned_zeros(*kept)
        average[:] = learner.learned[: len(average)]
        spreads = np.zeros(len(encoder.columns) + 1, np.float32)
        bends = new_bends(learner, recipe.bend_rate * link_rate)
        whitening = new_whitening(learner.examples, recipe.whitening)
        self._motion = Motion(
            velocity, size, average, linked, rates, decays, owners, spreads, bends, whitening
        )
        # A useless input still pulls on its weights by chance, this much against the noise.
        chance = math.sqrt(min(1, recipe.batch_size / rows))
        shrinkage = recipe.group_shrinkage * chance * link_rate * math.sqrt(learner.hidden_nodes)
        steps = recipe.epochs * max(1, round(rows / recipe.batch_size))
        self._constants = Constants(
            self.momentum, _SIZE_MEMORY, 1 - min(1.0, 20 / steps), shrinkage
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


def _rises(encoder: Encoder, height: int) -> Mask:
    """Which weight rows are segments' rises."""
    bounds, piecewise, _, _ = encoder.spans
    rises = np.zeros(height, bool)
    rises[bounds[0] : bounds[piecewise]] = True
    rises[bounds[:piecewise]] = False
    return rises


def _cut_links(learner: Learner, owners: Slots, fan_in: float) -> Floats:
    """Leave each new node only its strongest columns, and say which links are left to learn."""
    encoder, learned = learner.examples.encoder, learner.learned
    columns = len(encoder.columns)
    linked = np.ones((len(learned), columns + 1, LANES), np.float32)
    if fan_in == 1:
        return linked
    strengths = np.zeros_like(linked[:, :columns])
    strengths[:, encoder.feature_owners] = np.abs(learned[:, encoder.bounds[:-1]])
    ranks = (-strengths).argsort(axis=1).argsort(axis=1)
    count, is_new = max(_FEWEST_LINKS, fan_in * columns), not learned[:, encoder.height :].any()
    linked[:, :columns] = (ranks < count) | ((strengths > 0) & (not is_new))
    learned *= linked[:, owners]
    learner.rebuild()
    return linked


@lru_cache(maxsize=16)
def _noise(dropout: float, swapping: float, features: int) -> Noise:
    random = np.random.default_rng(0)
    factors = aligned_zeros(_DRAWS if dropout else 0, LANES)
    factors[:] = (random.random(factors.shape) >= dropout) / (1 - dropout)
    swaps = random.integers([CHUNK, CHUNK, max(features, 1)], size=(_DRAWS if features else 0, 3))
    return Noise(factors, swaps.astype(np.int32), float(swapping * features))
