"""Sets up shared bends and whitening for a fit. `kernels/coupling.py` says what they are."""

import numpy as np

from keynodes.arrays import aligned_zeros
from keynodes.encoding.features import soft_clip
from keynodes.kernels.coupling import Bends, Whitening
from keynodes.kernels.lanes import LANES
from keynodes.training.learner import Examples, Learner
from keynodes.training.recipe import Recipe

_ENOUGH_ROWS = 2_000  # to measure correlations on


def new_bends(learner: Learner, recipe: Recipe, link_rate: float) -> Bends:
    """They start as the curves that the nodes already have in common."""
    encoder, learned = learner.examples.encoder, learner.learned
    bounds = encoder.bounds[: encoder.spans.piecewise + 1]
    rises, *rest = np.zeros((4, bounds[-1] if recipe.bend_rate else 0), np.float32)
    if recipe.bend_rate:
        plain = learned[:, np.repeat(bounds[:-1], np.diff(bounds))]
        together = (plain * learned[:, bounds[0] : bounds[-1]]).sum(axis=(0, 2))
        rises[bounds[0] :] = together / ((plain**2).sum(axis=(0, 2)) + 1e-2)
    return Bends(rises, *rest, recipe.bend_rate * link_rate)


def new_whitening(examples: Examples, recipe: Recipe) -> Whitening:
    """Of all whitening matrices the symmetric one, which leaves an unrelated input alone."""
    encoder = examples.encoder
    count = encoder.spans.piecewise if recipe.whitening else 0
    excess = np.zeros((count, count), np.float32)
    if count:
        rows = examples.inputs.unclipped
        sample = soft_clip(rows[:: -(-len(rows) // _ENOUGH_ROWS)].astype(float))
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T)))
        excess[:] = (axes * ((variances + recipe.whitening) ** -0.5 - 1)) @ axes.T
    return Whitening(excess, encoder.bounds[:count], aligned_zeros(2, count, LANES))
