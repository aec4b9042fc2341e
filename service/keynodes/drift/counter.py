"""Counts requests in a model's bins. It keeps no row."""

from collections.abc import Mapping, Sequence
from threading import Lock
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.drift.histograms import DriftReference, Histogram, watched_answers
from keynodes.kernels.counting import Counts, count_at_least

# Stepwise callers send a case once a step, so rows are no fair sample of cases. For the first
# step's inputs, the settled rows are one if callers resend only open cases, and all the rows are
# one if they resend every case. Later steps' inputs come only from hard cases.
STEPWISE_ALL, STEPWISE_SETTLED, STEPWISE_LATER = "stepwise", "stepwise settled", "stepwise later"


class Observed(NamedTuple):
    counts: Counts  # in each bin
    missing: int

    @property
    def rows(self) -> int:
        return int(self.counts.sum()) + self.missing


class Layout:
    """Where histograms lie in a flat array of counts, which adds up over time and servers."""

    def __init__(self, histograms: Sequence[Histogram]) -> None:
        # Each has a place for its rows, one for those that are not missing, and one for each edge.
        ends = np.cumsum([0, *(len(one.edges) + 2 for one in histograms)], dtype=np.intp)
        self.spans = np.column_stack([ends[:-1], ends[1:]])
        self.edges = np.array([x for one in histograms for x in (0, -np.inf, *one.edges)], float)

    def observed(self, counts: Counts, place: int) -> Observed:
        rows, *reached = counts[slice(*self.spans[place])].tolist()
        return Observed(-np.diff(reached, append=0), rows - reached[0])


class _Stream(NamedTuple):
    edges: Doubles
    answer_spans: Indices
    counts: Counts


class DriftCounter:
    """Pass it to `Model.predict`, and its `take` to `Model.drift`. Threads may share one."""

    def __init__(self, reference: DriftReference, columns: Sequence[str], classes: int) -> None:
        self._reference, self._classes, self._lock = reference, classes, Lock()
        self._places = {name: place for place, name in enumerate(columns)}
        self._inputs = Layout(reference.inputs)
        self._spans: dict[tuple[str, ...], Indices] = {}
        self._streams: dict[str, _Stream] = {}

    def count(
        self, stream: str, columns: tuple[str, ...], values: Doubles, answers: Doubles | None = None
    ) -> None:
        """`stream` is the variant that gave `answers`, or one of those for stepwise requests."""
        if (spans := self._spans.get(columns)) is None:
            if len(self._spans) > 100:
                self._spans.clear()
            spans = self._spans[columns] = self._inputs.spans[[self._places[c] for c in columns]]
        with self._lock:
            edges, answer_spans, counts = self._streams.get(stream) or self._open(stream)
            count_at_least(values, spans, edges, counts)
            if answers is not None:
                count_at_least(watched_answers(answers, self._classes), answer_spans, edges, counts)

    def take(self) -> dict[str, Counts]:
        """What has been counted since the last call. Two such add up, array by array."""
        with self._lock:
            taken = {
                name: one.counts.copy() for name, one in self._streams.items() if one.counts.any()
            }
            for one in self._streams.values():
                one.counts.fill(0)
        return taken

    def _open(self, stream: str) -> _Stream:
        layout = stream_layout(self._reference, stream)
        spans = layout.spans[len(self._reference.inputs) :].copy()
        self._streams[stream] = _Stream(layout.edges, spans, np.zeros(len(layout.edges), np.int64))
        return self._streams[stream]


def stream_layout(reference: DriftReference, stream: str) -> Layout:
    """The inputs, then that variant's answers."""
    answers = reference.answers.get(stream)
    return Layout([*reference.inputs, *(answers.histograms if answers else ())])


def add_counts(total: dict[str, Counts], more: Mapping[str, Counts]) -> None:
    for stream, counts in more.items():
        total[stream] = total[stream] + counts if stream in total else counts
