"""The bins of each input and of each variant's answers, and how training filled them."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from keynodes.arrays import Doubles
from keynodes.schema import Schema

_BINS, _MOST_LEVELS = 10, 12
_FEWEST_IN_LEVEL = 10  # rows; rarer levels are judged together
_BEYOND = np.array([1.0, 10.0])  # ranges past each end, which tell a far value from a near one
_MOST_TARGETS = 8


class Histogram(Schema):
    """Bin `i` holds the values from `edges[i - 1]` up to `edges[i]`; the end bins are open."""

    edges: list[float] = Field(max_length=100)
    counts: list[Annotated[int, Field(ge=0, lt=2**40)]]
    missing: int = Field(0, ge=0, lt=2**40)
    typical: list[float]  # a value in each bin
    # Of a category: the bins that hold one level each. The first bin holds unknown levels.
    levels: list[int] | None = None

    @classmethod
    def of_numbers(cls, ordered: Doubles) -> Self:
        """`ordered` is sorted, with any missing values last."""
        known = ordered[: np.searchsorted(ordered, np.nan)]
        if not len(known):
            return cls(edges=[], counts=[0], missing=len(ordered), typical=[0.0])
        low, high = known[0], known[-1]
        # Between two values, so that one which recurs has a bin to itself.
        deciles = known[np.arange(_BINS) * len(known) // _BINS]
        above = known[np.searchsorted(known, deciles, "right").clip(max=len(known) - 1)]
        reach = _BEYOND * (high - low or abs(high) or 1)
        ends = [*(low - reach), low, np.nextafter(high, np.inf), *(high + reach)]
        edges = np.unique([*ends, *(deciles / 2 + above / 2)])
        bounds = np.concatenate([[0], np.searchsorted(known, edges), [len(known)]])
        counts, middles = (
            np.diff(bounds),
            known[((bounds[:-1] + bounds[1:]) // 2).clip(max=len(known) - 1)],
        )
        empty = np.concatenate([edges[:1], edges[:-1] / 2 + edges[1:] / 2, edges[-1:]])
        return cls(
            edges=edges.tolist(),
            counts=counts.tolist(),
            missing=len(ordered) - len(known),
            typical=np.where(counts > 0, middles, empty).tolist(),
        )

    @classmethod
    def of_levels(cls, codes: Doubles) -> Self:
        known = codes[codes >= 0].astype(np.intp)
        sizes = np.bincount(known, minlength=1)
        own = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LEVELS])
        own = own[sizes[own] >= _FEWEST_IN_LEVEL]
        edges = np.unique([-0.5, *(own - 0.5), *(own + 0.5)])
        # New rows bring unknown levels about as often as training met a level only once.
        is_lone = sizes[known] == 1
        bins = np.where(is_lone, 0, np.searchsorted(edges, known))
        return cls(
            edges=edges.tolist(),
            counts=np.bincount(bins, minlength=len(edges) + 1).tolist(),
            missing=len(codes) - len(known),
            typical=[-1.0, *np.minimum(edges + 0.5, len(sizes) - 1).tolist()],
            levels=np.searchsorted(edges, own).tolist(),
        )

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        bins = len(self.edges) + 1
        if not bins == len(self.counts) == len(self.typical) or self.edges != sorted(self.edges):
            raise ValueError("a histogram's bins do not match its edges")
        if not all(0 < place < bins for place in self.levels or ()):
            raise ValueError("a histogram's level has no bin")
        return self


class AnswerHistograms(Schema):
    """Of one variant's answers for training rows, as `watched_answers` sums them up."""

    histograms: list[Histogram] = Field(min_length=1, max_length=_MOST_TARGETS)
    # How far its held-out answers lay from those. New rows may differ as much, with no drift.
    tolerance: float = Field(ge=0, le=1)


class DriftReference(Schema):
    inputs: list[Histogram]  # in the model's order
    answers: dict[str, AnswerHistograms]  # by variant
    # Of the rows: under 1 where they come as copies or as several of one subject.
    independent_share: float = Field(gt=0, le=1)


def watched_answers(answers: Doubles, classes: int) -> Doubles:
    """`[figures, rows]`: the first targets, or one class's probability, or the likeliest class."""
    if classes > 2:
        return np.asarray(answers.argmax(axis=1), float)[None]
    return np.ascontiguousarray(answers.T[1:] if classes else answers.T[:_MOST_TARGETS])


def watched_count(classes: int, targets: int) -> int:
    return 1 if classes else min(targets, _MOST_TARGETS)
