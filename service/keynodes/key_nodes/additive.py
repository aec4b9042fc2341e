"""A second opinion on the inputs: ridge regression on a few curves of each.

It sees no interactions. But it owes nothing to a seed, which steadies the ranking, and it knows
when one input is a curved function of another.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices, Slots
from keynodes.encoding.encoder import Encoder, Inputs
from keynodes.training.examples import Examples

_PENALTY = 10.0  # in rows
_BENDS = (0.2, 0.5, 0.8)  # quantiles
_MOST_CURVES = 12  # of one input
_MOST_WORK, _FEWEST_ROWS, _MOST_ROWS = 1e9, 3_000, 20_000  # the work is rows × curves²


class Moments(NamedTuple):
    products: Doubles  # [curves, curves], centred
    with_targets: Doubles  # [curves, outputs]
    total: float  # the targets' sum of squares
    rows: int


class Design:
    """The curves of some columns, on a sample of the rows."""

    def __init__(self, examples: Examples, rows: Indices) -> None:
        encoder = examples.encoder
        most = _MOST_WORK / (4 * len(encoder.features)) ** 2
        self.rows = rows = rows[: int(np.clip(most, _FEWEST_ROWS, _MOST_ROWS))]
        curves = _curves(encoder, examples.inputs.take(rows))
        ends = np.cumsum([len(own) for own in curves])
        self.places = {
            name: np.arange(end - len(own), end)
            for name, own, end in zip(encoder.columns, curves, ends, strict=True)
        }
        self._x = np.array([curve for own in curves for curve in own], np.float32).T.copy()
        self._y, weights = np.nan_to_num(examples.y[rows]), examples.targets.weights(rows)
        self._weights = np.ones(len(rows), np.float32) if weights is None else weights

    def moments(self, rows: Indices) -> Moments:
        """Over those of its rows that are among these."""
        chosen = np.isin(self.rows, rows)
        weights = self._weights[chosen]
        both, curves = np.hstack([self._x[chosen], self._y[chosen]]), self._x.shape[1]
        both -= weights @ both / (weights.sum() + np.float32(1e-30))
        both *= np.sqrt(weights)[:, None]
        sums = (both.T @ both).astype(float)
        total = float(sums[curves:, curves:].trace())
        return Moments(sums[:curves, :curves], sums[:curves, curves:], total, max(len(both), 1))


class AdditiveLosses:
    """The rise in mean squared error without each input, less what chance gives it (as in Cp)."""

    def __init__(self, moments: Moments, places: Sequence[Indices]) -> None:
        used, self._rows = np.concatenate(places), moments.rows
        count, sizes = len(used), np.array([len(own) for own in places])
        inverse = np.linalg.inv(moments.products[np.ix_(used, used)] + _PENALTY * np.eye(count))
        slopes = inverse @ moments.with_targets[used]
        freedom = count - _PENALTY * inverse.trace()
        left = moments.total - (slopes * moments.with_targets[used]).sum()
        self.mean_error = max(left, 0) / max(self._rows - freedom, 1)
        # Each input's curves are padded to one length with a last, empty one, to solve all at once.
        self._inverse, self._slopes = np.pad(inverse, (0, 1)), np.pad(slopes, [(0, 1), (0, 0)])
        offsets, starts = np.arange(sizes.max()), np.cumsum(sizes) - sizes
        self._is_real = offsets < sizes[:, None]
        self._curves = np.where(self._is_real, starts[:, None] + offsets, count)
        self._padding = ~self._is_real[:, :, None] * np.eye(len(offsets)) / _PENALTY

    def each(self, inputs: Indices) -> Doubles:
        curves = self._curves[inputs]
        blocks = self._inverse[curves[:, :, None], curves[:, None, :]] + self._padding[inputs]
        return self._rises(blocks, self._slopes[curves])

    def together(self, inputs: Indices) -> float:
        curves = self._curves[inputs][self._is_real[inputs]]
        block = self._inverse[np.ix_(curves, curves)]
        return float(self._rises(block[None], self._slopes[curves][None])[0])

    def drop(self, gone: int) -> None:
        curves = self._curves[gone][self._is_real[gone]]
        rows = self._inverse[curves]
        shares = np.linalg.solve(rows[:, curves], rows).T
        self._slopes -= shares @ self._slopes[curves]
        self._inverse -= shares @ rows

    def _rises(self, blocks: Doubles, slopes: Doubles) -> Doubles:
        explained = np.einsum("ico,ico->i", slopes, np.linalg.solve(blocks, slopes))
        # An exact copy would seem to explain this much, since it halves the penalty.
        explained -= 2 * _PENALTY * np.einsum("ico,ico->i", slopes, slopes)
        freedom = blocks.shape[1] - _PENALTY * np.einsum("icc->i", blocks)
        return np.asarray((explained - freedom * self.mean_error) / self._rows)


def _curves(encoder: Encoder, inputs: Inputs) -> list[list[Floats]]:
    """By column: each number as a line and three bends, and indicators of its commonest levels."""
    curves: list[list[Floats]] = [[] for _ in encoder.columns]
    lines = inputs.unclipped.T / np.sqrt(1 + (inputs.unclipped.T / 4) ** 2)
    ordered = np.sort(lines, axis=1)
    for place in range(encoder.pairs.start):
        line, own, values = lines[place], curves[encoder.feature_owners[place]], ordered[place]
        own.append(line)
        if np.count_nonzero(np.diff(values)) > 1:
            bends = np.unique(values[(np.array(_BENDS) * len(values)).astype(np.intp)])
            own += [np.minimum(np.abs(line - bend), 1.5) / 2 for bend in bends]
    for place, slots in own_levels(encoder, inputs):
        counts = np.bincount(slots)
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        curves[place] += [(slots == slot).astype(np.float32) for slot in commonest[:_MOST_CURVES]]
    return [own[:_MOST_CURVES] or [np.zeros(len(inputs.slots), np.float32)] for own in curves]


def own_levels(encoder: Encoder, inputs: Inputs) -> list[tuple[int, Slots]]:
    """Each level feature's column, and the weight row that each row reads for it."""
    owners = encoder.feature_owners[len(encoder.numbers) :].tolist()
    return list(zip(owners, inputs.slots.T[encoder.spans.piecewise :], strict=True))
