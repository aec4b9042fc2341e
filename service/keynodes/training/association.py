"""Whether an input, taken alone, goes with the target beyond chance."""

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.training.examples import Examples

ASSOCIATED = 4  # standard errors
_ROWS = 4_000
_MOST_OUTPUTS = 4
_EDGES = np.array([-1.0, -0.4, 0.1, 0.8], np.float32)  # cut a standardised number into five bands


def association_scores(examples: Examples, rows: Indices) -> Doubles:
    """By column, in standard errors: how far the target differs between its bands or levels."""
    encoder, inputs = examples.encoder, examples.inputs.take(rows[:_ROWS])
    y = np.nan_to_num(examples.y[rows[:_ROWS]]).astype(float)
    y = y[:, np.argsort(-y.var(axis=0), kind="stable")[:_MOST_OUTPUTS]]
    y = (y - y.mean(axis=0)) / (y.std(axis=0) + 1e-12)

    bands, numbers = len(_EDGES) + 1, len(encoder.numbers)
    banded = np.searchsorted(_EDGES, inputs.unclipped) + bands * np.arange(numbers)
    cells = np.hstack([banded, inputs.slots[:, encoder.spans.piecewise :] + bands * numbers])
    owners = np.append(np.repeat(encoder.feature_owners[:numbers], bands), encoder.owners) + 1
    counts = np.bincount(cells.ravel(), minlength=len(owners))
    explained = np.zeros(len(owners))
    for target in y.T:
        sums = np.bincount(cells.ravel(), np.repeat(target, cells.shape[1]), len(owners))
        explained += sums**2 / np.maximum(counts, 1) / y.shape[1]
    size = len(encoder.columns) + 1
    freedom = np.bincount(owners, counts > 0, size)[1:] - np.bincount(
        encoder.feature_owners, minlength=size - 1
    )
    excess = np.bincount(owners, explained, size)[1:] - freedom
    return np.asarray(excess / np.sqrt(2 * np.maximum(freedom, 1)))
