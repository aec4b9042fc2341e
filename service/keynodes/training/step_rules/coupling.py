"""Sets up shared bends and whitening for a fit. `kernels/coupling.py` says what they are."""

import numpy as np

from keynodes.arrays import Floats, aligned_zeros
from keynodes.encoding.features import soft_clip
from keynodes.kernels.coupling import Bends, Whitening
from keynodes.kernels.lanes import LANES
from keynodes.training.examples import Examples
from keynodes.training.learner import Learner

_ENOUGH_ROWS = 2_000  # to measure correlations on


def new_bends(learner: Learner, rates: Floats) -> Bends:
    """They start as the curves that the nodes already have in common."""
    encoder, learned = learner.examples.encoder, learner.learned
    bounds = encoder.bounds[: encoder.spans.piecewise + 1]
    rises, gradient, velocity, size = np.zeros((4, bounds[-1] if rates.any() else 0), np.float32)
    if len(rises):
        plain = learned[:, np.repeat(bounds[:-1], np.diff(bounds))]
        together = (plain * learned[:, bounds[0] : bounds[-1]]).sum(axis=(0, 2))
        rises[bounds[0] :] = together / ((plain**2).sum(axis=(0, 2)) + 1e-2)
    return Bends(rises, gradient, velocity, size, rates)


def new_whitening(examples: Examples, floor: float) -> Whitening:
    """Of all whitening matrices the symmetric one, which leaves an unrelated input alone.

    `floor` is added to the variance along every axis, and so bounds the steps. 0 turns it off.
    """
    encoder = examples.encoder
    count = encoder.spans.piecewise if floor else 0
    excess = np.zeros((count, count), np.float32)
    if count:
        rows = examples.inputs.unclipped
        sample = soft_clip(rows[:: -(-len(rows) // _ENOUGH_ROWS)].astype(float))
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T)))
        excess[:] = (axes * ((variances + floor) ** -0.5 - 1)) @ axes.T
    return Whitening(excess, encoder.bounds[:count], aligned_zeros(2, count, LANES))
