"""Measures the histograms that a model's requests will be compared with."""

from collections.abc import Mapping

import numpy as np

from keynodes.arrays import Doubles, Floats
from keynodes.drift.histograms import AnswerHistograms, DriftReference, Histogram, watched_answers
from keynodes.inference.decoding import decode
from keynodes.losses import Loss
from keynodes.network.network import Network
from keynodes.planning import Plan

_MOST_ROWS, _MOST_CELLS = 2_000, 500_000  # whose answers are counted


def measure_drift_reference(
    plan: Plan,
    sample: Doubles,
    ordered: Doubles,
    loss: Loss,
    variants: Mapping[str, tuple[Network, Floats]],
) -> DriftReference:
    """`sample` is `[inputs, rows]` of shuffled training rows, and `ordered` sorts each input.

    Each variant has its network, and its raw predictions for held-out rows.
    """
    inputs = [
        Histogram.of_levels(own) if column.rule.kind == "category" else Histogram.of_numbers(own)
        for column, own in zip(plan.inputs, ordered, strict=True)
    ]
    places = {column.name: place for place, column in enumerate(plan.inputs)}
    most = min(_MOST_ROWS, _MOST_CELLS // loss.size)
    measured: dict[Network, AnswerHistograms] = {}
    for network, held_out in variants.values():
        if network not in measured:
            values = sample[[places[name] for name in network.encoder.columns], :most]
            raw = network.forward(network.encoder.encode(np.ascontiguousarray(values)))
            measured[network] = _answers(raw, held_out[:: -(-len(held_out) // most)], loss)
    units = plan.groups if plan.groups is not None else plan.originals
    distinct = plan.rows if units is None else len(np.unique(units))
    return DriftReference(
        inputs=inputs,
        answers={name: measured[network] for name, (network, _) in variants.items()},
        independent_share=distinct / plan.rows,
    )


def _answers(raw: Floats, held_out: Floats, loss: Loss) -> AnswerHistograms:
    own, others = (watched_answers(decode(loss, one), loss.classes) for one in (raw, held_out))
    histograms, tolerance = [], 0.0
    for values, theirs in zip(own, others, strict=True):
        make = Histogram.of_levels if loss.classes > 2 else Histogram.of_numbers
        histograms.append(histogram := make(np.sort(values)))
        ours, expected = (
            np.searchsorted(np.sort(one), histogram.edges) / len(one) for one in (values, theirs)
        )
        tolerance = max(tolerance, float(np.abs(ours - expected).max()))
    return AnswerHistograms(histograms=histograms, tolerance=tolerance)
