"""Compares counted requests with training, and ranks the inputs by what their drift does."""

from collections.abc import Mapping

import numpy as np

from keynodes.arrays import Doubles
from keynodes.drift.comparison import FEWEST_ROWS, Comparison, compare
from keynodes.drift.counter import (
    STEPWISE_ALL,
    STEPWISE_LATER,
    STEPWISE_SETTLED,
    Layout,
    Observed,
    stream_layout,
)
from keynodes.drift.histograms import DriftReference, Histogram
from keynodes.inference.fitted import FittedTable
from keynodes.inference.variant_predictor import VariantPredictor
from keynodes.kernels.counting import Counts
from keynodes.results.drift import Drift, DriftKind, DriftReport, InputDrift
from keynodes.tables.names import counted, listed, quote

_MOST_RANKED, _REFERENCE_ROWS = 50, 32
_SPREAD = 0.3  # of the rows, at most in any one bin
_LITTLE = 0.05  # of the answers' spread
_WORDS: dict[DriftKind | None, str] = {
    "missing": "is missing in {missing:.0%} of rows, against {training_missing:.0%} in training",
    "unknown_levels": "has levels that training never saw, in {unknown:.0%} of rows",
    "stuck": "seems stuck at about one value",
    "out_of_range": "lies mostly outside its training range, as after a change of unit",
    "higher": "runs higher than in training",
    "lower": "runs lower than in training",
    "values": "is spread otherwise than in training",
}


def drift_report(
    model: FittedTable, counts: Mapping[str, Counts], false_alarms: float
) -> DriftReport:
    if (reference := model.drift_reference) is None:
        return lacking_report(
            "This version was stored without the training rows' histograms, so it cannot tell "
            "drift: train or continue it again."
        )
    layout = Layout(reference.inputs)
    asked = {name: one for name, one in counts.items() if name in reference.answers}
    rows = {name: _answers_of(reference, name, one)[0].rows for name, one in asked.items()}
    later = counts.get(STEPWISE_LATER)
    size, none = len(layout.edges), np.zeros(len(layout.edges), np.int64)
    whole = sum((one[:size] for one in asked.values()), none)
    samples = [whole + counts.get(name, none) for name in (STEPWISE_SETTLED, STEPWISE_ALL)]
    total = sum(rows.values()) + int(counts.get(STEPWISE_SETTLED, none)[layout.spans[:, 0]].max())
    is_seen = (samples[1] if later is None else samples[1] + later)[layout.spans[:, 0]]
    seen = np.flatnonzero(is_seen).tolist()
    risk = false_alarms / (len(seen) + 1)

    times = _time_columns(model)

    def judge(place: int) -> tuple[Comparison, Observed]:
        """Of the two ways to count stepwise requests, the one that shows less."""
        moves_on = model.rules[place].name in times
        observed = [layout.observed(sample, place) for sample in samples]
        histogram, share = reference.inputs[place], reference.independent_share
        found = [
            compare(histogram, one, risk=risk, independent_share=share, only_gaps=moves_on)
            for one in observed[: 1 + (STEPWISE_ALL in counts)]
        ]
        least = min(found, key=lambda one: (one.kind is not None, one.distance))
        if later is not None and not least.kind and (hard := layout.observed(later, place)).rows:
            gross = compare(histogram, hard, risk=risk, independent_share=share, only_gaps=moves_on)
            if _is_sensor_fault(histogram, gross):
                return gross, hard
            return least, observed[1] if observed[1].rows else hard
        return least, observed[0] if observed[0].rows else observed[1]

    judged = {place: judge(place) for place in seen}
    drifted = [place for place in seen if judged[place][0].kind]
    drifted.sort(key=lambda place: -judged[place][0].distance * _rate(model, place))
    variant = max(rows, key=rows.__getitem__, default="key" if "key" in model.networks else "full")
    served = VariantPredictor(model, variant)
    impacts = {
        place: _impact(served, model.rules[place].name, reference.inputs[place], judged[place][1])
        for place in drifted[:_MOST_RANKED]
    }
    inputs = [
        _describe(model.rules[place].name, reference.inputs[place], *pair, impacts.get(place, 0.0))
        for place, pair in judged.items()
    ]
    inputs.sort(key=lambda one: (not one.drifted, -one.impact, -one.distance))
    prediction = _prediction_drift(reference, asked, risk)
    reads_time = any(times.intersection(model.networks[name].encoder.columns) for name in asked)
    if prediction and reads_time and not drifted:  # the answers move on with the date
        prediction = prediction.model_copy(update={"drifted": False, "kind": None})
    return DriftReport(
        finding=_finding(total, inputs, prediction),
        drifted=bool(drifted or (prediction and prediction.drifted)),
        rows=total,
        inputs=inputs,
        prediction=prediction,
    )


def lacking_report(why: str) -> DriftReport:
    return DriftReport(finding=why, drifted=False, rows=0, inputs=[], prediction=None)


def _time_columns(model: FittedTable) -> set[str]:
    """Those whose values are expected to move on."""
    validation = model.description.validation
    dates = {rule.name for rule in model.rules if rule.kind == "datetime"}
    return dates | ({validation.time} if validation and validation.time else set())


def _is_sensor_fault(training: Histogram, found: Comparison) -> bool:
    """What no choice of hard cases explains."""
    is_spread = training.levels is None and max(training.counts) < _SPREAD * sum(training.counts)
    return found.kind == "out_of_range" or (found.kind == "stuck" and is_spread)


def _rate(model: FittedTable, place: int) -> float:
    name = model.rules[place].name
    return next(one.contribution for one in model.report.inputs if one.name == name) + 1e-6


def _answers_of(reference: DriftReference, variant: str, counts: Counts) -> list[Observed]:
    layout = stream_layout(reference, variant)
    return [layout.observed(counts, at) for at in range(len(reference.inputs), len(layout.spans))]


def _prediction_drift(
    reference: DriftReference, asked: Mapping[str, Counts], risk: float
) -> Drift | None:
    """Each variant's answers beside its own in training: the most drifted, or most asked."""
    pairs = [
        (histogram, observed, reference.answers[name].tolerance)
        for name, counts in asked.items()
        for histogram, observed in zip(
            reference.answers[name].histograms, _answers_of(reference, name, counts), strict=True
        )
    ]
    if not pairs:
        return None
    risk, share = risk / len(pairs), reference.independent_share
    found = [
        (compare(before, new, risk=risk, independent_share=share, tolerance=tolerance), new.rows)
        for before, new, tolerance in pairs
    ]
    worst, _ = max(found, key=lambda pair: (pair[0].distance * bool(pair[0].kind), pair[1]))
    return Drift(drifted=bool(worst.kind), distance=worst.distance, kind=worst.kind)


def _describe(
    name: str, training: Histogram, found: Comparison, new: Observed, impact: float
) -> InputDrift:
    return InputDrift(
        name=name,
        drifted=found.kind is not None,
        distance=found.distance,
        kind=found.kind,
        rows=new.rows,
        impact=impact,
        missing=new.missing / new.rows,
        training_missing=training.missing / max(sum(training.counts) + training.missing, 1),
        unknown=None if training.levels is None else new.counts[0] / new.rows,
    )


def _impact(served: VariantPredictor, name: str, training: Histogram, new: Observed) -> float:
    """The Wasserstein distance between a row's answers over the old values and over the new."""
    if name not in served.columns:
        return 0.0
    values = np.array([*training.typical, np.nan])
    before, after = np.append(training.counts, training.missing), np.append(new.counts, new.missing)
    change = before / before.sum() - after / after.sum()
    rows = served.reference[:, :_REFERENCE_ROWS]
    moved = np.tile(rows, len(values))
    moved[served.columns.index(name)] = values.repeat(rows.shape[1])
    answers = served.answer(moved)[0].reshape(len(values), rows.shape[1], -1)
    order = answers.argsort(axis=0)
    gaps = np.diff(np.take_along_axis(answers, order, 0), axis=0)
    distances = (np.abs(change[order].cumsum(axis=0)[:-1]) * gaps).sum(axis=0).mean(axis=0)
    usual: Doubles = served.plain(served.reference)
    scales = np.array(served.loss.scales) if not served.loss.classes else 1
    return float((distances / scales).sum() / max((usual.std(axis=0) / scales).sum(), 1e-9))


def _finding(rows: int, inputs: list[InputDrift], prediction: Drift | None) -> str:
    if rows < FEWEST_ROWS:
        return f"Only {counted(rows, 'row')} answered so far; telling drift takes {FEWEST_ROWS}."
    if not (drifted := [one for one in inputs if one.drifted]):
        if prediction and prediction.drifted:
            return f"No input has drifted in {rows:,} rows, but the predictions have."
        return f"No drift: the {rows:,} rows answered look like the training rows."
    first, *others = drifted
    effect = (
        f"moves the answers by {first.impact:.0%} of their usual spread"
        if first.impact >= _LITTLE
        else "hardly moves the answers"
    )
    more = f"; also drifted: {listed([one.name for one in others], 5)}" if others else ""
    return f"{quote(first.name)} {_WORDS[first.kind].format(**dict(first))}, which {effect}{more}."
