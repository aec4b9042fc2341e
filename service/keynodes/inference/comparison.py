"""Whether a model's error on a table is worse, beyond noise, than promised or than another's."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.errors import InputError
from keynodes.inference.comparable import why_not_comparable
from keynodes.inference.evaluation import read_targets, read_weights
from keynodes.inference.fitted import FittedTable
from keynodes.inference.predictor import Check, Predictor, bounded
from keynodes.inference.record import Record
from keynodes.inference.scoring import brier_scores
from keynodes.inference.variant_choice import candidates
from keynodes.losses import RegressionLoss
from keynodes.results.comparison import Comparison, Outcome, VariantComparison
from keynodes.tables import Cells
from keynodes.tables.names import counted, fold, quote

FEWEST_ROWS = 30
_FEWEST_GROUPS = 5
_Z = NormalDist().inv_cdf(0.975)
_ROUNDING = 1e-4  # of the error
_OPTIMISM = 0.02  # of a promised error, since the held-out rows also guide training
_NOTABLE = 0.1
_TINY = 1e-30


def outcome(
    model: FittedTable, cells: Cells, variant: str | None, check: Check | None = None
) -> Outcome:
    name, errors = _Scorer(model, model, cells, check).row_errors(variant)
    sample = _Sample.of(model, cells, ~np.isnan(errors), [])
    own, error_of = errors[sample.is_scored], _error_function(model)
    mean, margin = sample.mean_and_margin(own)
    # Errors are skewed, so their mean's interval is even on a log scale.
    reach = min(margin / max(mean, _TINY), 10)
    # The promise is the mean of a sample too.
    both = reach * math.sqrt(1 + len(own) / _held_out_rows(model.records[name]))
    promised = next(one.error for one in model.description.variants if one.name == name)
    is_enough, metric, error = len(own) >= FEWEST_ROWS, _metric(model), error_of(mean)
    is_worse = is_enough and error_of(mean * math.exp(-both)) > promised * (1 + _OPTIMISM)
    if not is_enough:
        verdict = f"but judging that takes {FEWEST_ROWS} rows"
    elif is_worse:
        verdict = "which is worse beyond noise"
    else:
        verdict = "which is no clear loss" if error > promised else "so the promise holds"
    return Outcome(
        finding=f"On {counted(len(own), 'row')}, the {metric} of {quote(name)} is {error:.4g} "
        f"against the promised {promised:.4g}, {verdict}.",
        worse=is_worse,
        rows=len(own),
        variant=name,
        metric=metric,
        error=error,
        lower=error_of(mean * math.exp(-reach)),
        upper=error_of(mean * math.exp(reach)),
        promised_error=promised,
    )


def compare(
    model: FittedTable,
    previous: FittedTable,
    cells: Cells,
    variant: str | None,
    tolerance: float,
    check: Check | None = None,
) -> Comparison:
    """Row by row, under the metric and the weights of `previous`."""
    if reason := why_not_comparable(model.description, previous.description):
        raise InputError(reason)
    new, old = (_Scorer(one, previous, cells, check) for one in (model, previous))
    pairs = [(new.row_errors(variant), old.row_errors(variant))]
    if variant is None and (keyed := _key_variants(model, previous, old.present)):
        (first, _), (first_before, _) = pairs[0]
        if keyed != (first, first_before):
            pairs.append((new.row_errors(keyed[0]), old.row_errors(keyed[1])))
    (_, errors), (_, errors_before) = pairs[0]
    warnings = [*old.warnings, *new.warnings]
    sample = _Sample.of(previous, cells, ~np.isnan(errors + errors_before), warnings)
    if (rows := int(sample.is_scored.sum())) < FEWEST_ROWS:
        raise InputError(
            f"Only {counted(rows, 'row')} of the table can be scored, and comparing two models "
            f"takes {FEWEST_ROWS}."
        )
    found = [_paired(*pair, sample, _error_function(previous), tolerance) for pair in pairs]
    shown = max(found, key=lambda one: one.worse)
    warnings += [
        f"The error of {quote(one.variant)} is {one.change:.0%} higher, but these rows cannot "
        "tell that from noise. More rows could."
        for one in found
        if not one.worse and one.change > tolerance + _NOTABLE
    ]
    return Comparison(
        finding=_finding(shown, rows, _metric(previous), tolerance),
        worse=shown.worse,
        rows=rows,
        metric=_metric(previous),
        variants=found,
        warnings=bounded(warnings),
    )


class _Scorer:
    """A model's error in each row, as `judge` measures errors. NaN where there is no target."""

    def __init__(
        self, model: FittedTable, judge: FittedTable, cells: Cells, check: Check | None
    ) -> None:
        self._model, self._loss, self._cells, self._check = model, judge.loss, cells, check
        self._predictor = Predictor(model)
        self.present = self._predictor.reader.match(cells).present
        self._actual, self.warnings = read_targets(model, self._predictor, cells)

    def row_errors(self, variant: str | None) -> tuple[str, Doubles]:
        predictor, cells = self._predictor, self._cells
        served = predictor.route(self._model, cells, variant).served
        errors = np.full(cells.rows, np.nan)
        parts = predictor.slices(
            cells, served.columns, served.slice_rows, self.warnings, self._check
        )
        for part, values in parts:
            start = part.start - cells.start
            actual = self._actual[start : start + part.rows]
            if len(rows := np.flatnonzero(~np.isnan(actual).any(axis=1))):
                exposures = predictor.exposures(served, part)
                exposures = None if exposures is None else exposures[rows]
                answers = served.answer(values.take(rows, axis=1), None, exposures)[0]
                errors[start + rows] = self._errors(answers, actual[rows])
        return served.variant, errors

    def _errors(self, answers: Doubles, actual: Doubles) -> Doubles:
        if isinstance(self._loss, RegressionLoss):
            # Bounded, so that their squares are finite too.
            return self._loss.row_scores(answers, actual).clip(max=1e100)
        return brier_scores(answers, actual.ravel().astype(np.intp))[1].clip(0)


class _Sample(NamedTuple):
    """The rows that are scored: each one's share of the weight, and its group."""

    is_scored: Mask
    shares: Doubles
    groups: Indices

    @classmethod
    def of(cls, model: FittedTable, cells: Cells, is_scored: Mask, warnings: list[str]) -> _Sample:
        predictor = Predictor(model)
        weights = read_weights(model, predictor, cells, is_scored, warnings)
        weights = np.ones(is_scored.sum()) if weights is None else weights
        groups, validation = np.arange(len(weights)), model.description.validation
        # Rows of one subject err together, so they tell less than their number suggests.
        if (
            validation
            and validation.group
            and validation.group in predictor.reader.match(cells).present
        ):
            ranks = cells.raw(validation.group).rank("dense").fill_null(0).to_numpy()
            names, codes = np.unique(ranks[is_scored], return_inverse=True)
            groups = codes if len(names) >= _FEWEST_GROUPS else groups
        return cls(is_scored, weights / weights.sum(), groups)

    def mean_and_margin(self, values: Doubles) -> tuple[float, float]:
        """The margin is half of a 95% interval, by Student's t."""
        mean = float(self.shares @ values)
        totals = np.bincount(self.groups, self.shares * (values - mean))
        freedom = max(1 / float(np.square(np.bincount(self.groups, self.shares)).sum()) - 1, 1)
        t = _Z + (_Z**3 + _Z) / (4 * freedom) + 3 / freedom**2
        return mean, t * math.sqrt(totals @ totals * (1 + 1 / freedom))


def _paired(
    new: tuple[str, Doubles],
    old: tuple[str, Doubles],
    sample: _Sample,
    error_of: Callable[[float], float],
    tolerance: float,
) -> VariantComparison:
    after, before = new[1][sample.is_scored], old[1][sample.is_scored]
    mean, base = (max(float(sample.shares @ one), _TINY) for one in (after, before))
    # The interval of the log of the means' ratio, by the delta method.
    _, reach = sample.mean_and_margin(after / mean - before / base)
    change, lower, upper = (
        error_of(mean * math.exp(sign * min(reach, 10))) / error_of(base) - 1 for sign in (0, -1, 1)
    )
    return VariantComparison(
        worse=lower > tolerance + _ROUNDING,
        variant=new[0],
        error=error_of(mean),
        previous_variant=old[0],
        previous_error=error_of(base),
        change=change,
        lower=lower,
        upper=upper,
    )


def _key_variants(
    model: FittedTable, previous: FittedTable, present: frozenset[str] | set[str]
) -> tuple[str, str] | None:
    """Those that answer a caller who sends only the key nodes of `previous`."""
    key = next((one for one in previous.description.variants if one.name == "key"), None)
    if key is None or not present.issuperset(key.inputs):
        return None
    sent = set(map(fold, key.inputs))
    new, old = (
        [v.name for v in candidates(one.description, None) if sent.issuperset(map(fold, v.inputs))]
        for one in (model, previous)
    )
    return (new[0], old[0]) if new else None


def _held_out_rows(record: Record) -> float:
    """Or fewer, where the record keeps a sample of them."""
    scale = record.conformal_scale
    return max(scale.scores.shape[1] if scale else float(record.fit[2].sum()), 1)


def _error_function(model: FittedTable) -> Callable[[float], float]:
    """From the mean of the rows' errors to the error that users are told."""
    if isinstance(model.loss, RegressionLoss):
        return model.loss.error
    return lambda brier: math.sqrt(brier / 2)


def _metric(model: FittedTable) -> str:
    return model.loss.metric if isinstance(model.loss, RegressionLoss) else "root_brier"


def _finding(found: VariantComparison, rows: int, metric: str, tolerance: float) -> str:
    if found.worse:
        verdict = "worse beyond noise"
    elif found.upper < -_ROUNDING:
        verdict = "better beyond noise"
    else:
        verdict = "within the tolerance" if found.lower > 0 and tolerance else "within noise"
    return (
        f"On {rows:,} rows, the {metric} of {quote(found.variant)} is {found.error:.4g} against "
        f"{found.previous_error:.4g} before: a change of {found.change:+.1%} (95% interval "
        f"{found.lower:+.1%} to {found.upper:+.1%}), which is {verdict}."
    )
