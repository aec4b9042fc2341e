"""What a step rule carries from one step to the next, and how that starts."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from keynodes.arrays import Floats, Mask, Slots, aligned_zeros
from keynodes.encoding.encoder import Encoder
from keynodes.kernels.backward import Noise
from keynodes.kernels.forward import CHUNK
from keynodes.kernels.lanes import LANES
from keynodes.kernels.layout import BIAS, BlockLayout
from keynodes.kernels.steps import Constants, OptimizerState
from keynodes.training.featurization import USUAL_SEGMENTS
from keynodes.training.learner import Learner
from keynodes.training.recipe import Recipe
from keynodes.training.step_rules.coupling import new_bends, new_whitening

_BETA2 = 0.98
_DRAWS = 4_999
_FEWEST_LINKS = 3
_WIDE = 32  # inputs, above which many small steps add up to too large a one at a node


@dataclass
class StepState:
    learning_rate: float
    momentum: float
    optimizer: OptimizerState  # the arrays that the kernel updates
    constants: Constants
    loss_scale: float
    candidate: Floats  # the weights to validate and keep: Adam's running average, or the latest
    steps: int = 0
    rollbacks: int = 0  # since the last point of the error curve


def initial_state(learner: Learner, recipe: Recipe, rows: int, unexplained: float) -> StepState:
    """`unexplained` is the size of what is left to learn, in the outputs' units."""
    is_adam, momentum = recipe.algorithm.step_rule == "scaled", recipe.algorithm.momentum
    encoder, shape = learner.examples.encoder, learner.learned.shape
    block = BlockLayout(encoder.height, learner.examples.targets.size)
    rises = _rises(encoder, block.height)
    # The steps of a link's rises add up, as those of a random walk do.
    segments = block.padded(encoder.layout.by_row(encoder.layout.sizes - 1, 0), 0)
    fineness = np.sqrt(np.maximum(1, segments / USUAL_SEGMENTS), dtype=np.float32)
    rates = np.where(rises, recipe.segment_rate / fineness, 1).astype(np.float32)
    loss_scale, link_rate = 1.0, 1.0
    if is_adam:
        link_rate = min(1, math.sqrt(_WIDE / len(encoder.features)))
        rates[encoder.layout.links] *= link_rate
        rates[encoder.layout.levels] *= recipe.level_rate
        rates[block.outgoing] = rates[block.output_biases] = unexplained * recipe.outgoing_rate
        loss_scale = 1 / unexplained**2
    decays = (recipe.weight_decay + rises * recipe.segment_decay).astype(np.float32)
    decays[BIAS] = decays[block.output_biases] = 0
    owners = block.padded(encoder.owners, -1)
    linked = _cut_links(learner, owners, recipe.fan_in)
    swapped = len(encoder.features) if recipe.swapping else 0
    learner.noise = _noise(recipe.dropout, recipe.swapping, swapped)
    kept = (len(learner.learned) if is_adam else 0, *shape[1:])
    velocity, size, average = aligned_zeros(*shape), aligned_zeros(*kept), aligned_zeros(*kept)
    average[:] = learner.learned[: len(average)]
    fading = aligned_zeros(*linked.shape)
    bends = new_bends(learner, recipe.bend_rate * link_rate / fineness)
    whitening = new_whitening(learner.examples, recipe.whitening)
    # A useless input still pulls on its weights by chance, this much against the noise.
    chance = math.sqrt(min(1, recipe.batch_size / rows))
    shrinkage = recipe.group_shrinkage * chance * link_rate * math.sqrt(learner.hidden_nodes)
    steps = recipe.epochs * max(1, round(rows / recipe.batch_size))
    return StepState(
        recipe.learning_rate,
        momentum,
        OptimizerState(
            velocity, size, average, linked, rates, decays, owners, fading, bends, whitening
        ),
        Constants(
            momentum,
            _BETA2,
            1 - min(1.0, 20 / steps),
            shrinkage,
            recipe.sparsity * chance * link_rate,
            recipe.lasso * chance,
        ),
        loss_scale,
        average if is_adam else learner.learned,
    )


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
