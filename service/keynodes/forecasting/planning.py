"""Checks a forecasting job against its table, and settles what the network will read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keynodes.errors import InputError, LimitError
from keynodes.forecasting.arranging import arrange
from keynodes.forecasting.closures import closing_values
from keynodes.forecasting.covariates import Covariate
from keynodes.forecasting.frequency import find_clock
from keynodes.forecasting.layout import Layout, choose_layout
from keynodes.forecasting.origins import draw, rolling_folds
from keynodes.forecasting.panel import Panel, Rows
from keynodes.forecasting.problem import choose_budget
from keynodes.forecasting.windows import read
from keynodes.options import ForecastOptions, KeyNodeOptions, TrainingOptions, ValidationOptions
from keynodes.planning import Plan
from keynodes.planning.key_nodes import settle_key_nodes
from keynodes.planning.table import FEWEST_ROWS
from keynodes.tables import Column, Label, Rule, Table
from keynodes.tables.names import counted, listed, quote

_FEWEST_STEPS = 8  # of the longest series
_PLENTY = 1_000  # neighbouring values. With fewer, gaps may leave nothing to check a forecast on
_MOST_COVARIATES = 100


@dataclass(frozen=True)
class ForecastPlan(Plan):
    """`inputs` are the covariates; the lags come from `layout`."""

    panel: Panel
    layout: Layout
    series_rule: Rule | None

    @property
    def is_never_negative(self) -> bool:
        return bool(self.targets[0].values.min() >= 0)


def plan_series(table: Table, options: TrainingOptions) -> ForecastPlan:
    asked = _check_options(options)
    target, time, series, covariates = _columns(table, options, asked)
    labels: Sequence[Label | None] = series.rule.levels if series else [None]
    codes = np.nan_to_num(series.values if series else np.zeros(table.rows), nan=-1).astype(np.intp)
    described = [Covariate.of(column) for column in covariates]
    filled = [one.filled(column.values) for one, column in zip(described, covariates, strict=True)]
    given = np.array(filled).reshape(-1, table.rows)
    warnings: list[str] = []
    rows = Rows(labels, codes, time, target.values, given)
    panel = arrange(rows, find_clock(time, codes), asked.horizon, asked.gaps, warnings)
    _check_enough(panel, asked.horizon)

    described = [
        one.model_copy(update={"closing_values": closing_values(one, x, panel.target)})
        for one, x in zip(described, panel.covariates, strict=True)
    ]
    layout = choose_layout(panel, asked.horizon, described)
    warnings += short_series(panel, layout)
    if np.count_nonzero(np.diff(panel.target) * 0 == 0) < _PLENTY:
        budget, random = choose_budget(options.algorithm, options.effort), np.random.default_rng(0)
        sample = draw(panel, layout, budget.rows, random)
        rolling_folds(panel, sample, layout, budget.members, random)

    used = {column.name for column in (target, time, series, *covariates) if column}
    unused = [name for name in table.names if name not in used]
    names = next(read(layout, panel, panel.lasts[:1], np.ones((1, 1), np.intp))).names
    return ForecastPlan(
        task="forecasting",
        targets=[target.take(np.flatnonzero(~np.isnan(target.values)))],
        inputs=covariates,
        left_out=dict.fromkeys(unused, "It is not among `forecast.covariates`."),
        groups=None,
        times=None,
        key_nodes=_key_nodes(names, options, layout),
        warnings=warnings,
        panel=panel,
        layout=layout,
        series_rule=series.rule if series else None,
    )


def short_series(panel: Panel, layout: Layout) -> list[str]:
    needed = max(_FEWEST_STEPS, 2 * layout.seasons.naive)
    short = [panel.labels[i] for i in np.flatnonzero(panel.known < needed).tolist()]
    if not short:
        return []
    which = "" if short == [None] else f" {listed(short)}"
    return [
        f"The series{which} {'has' if len(short) == 1 else 'have'} fewer than {needed} values: "
        "too short for more than a rough forecast."
    ]


def _check_options(options: TrainingOptions) -> ForecastOptions:
    if options.forecast is None:
        raise InputError("Forecasting needs `forecast`, with the `time` column and the `horizon`.")
    if options.task not in (None, "forecasting"):
        raise InputError(f"`forecast` goes with the task forecasting, not with {options.task}.")
    if options.inputs is not None:
        raise InputError("A forecast takes no `inputs`: name them in `forecast.covariates`.")
    if options.validation != ValidationOptions():
        raise InputError("A forecast takes no `validation`: it is validated by rolling origin.")
    if set(options.algorithm.output_functions) != {"identity"}:
        raise InputError("A forecast has no bounds, so `output_functions` must be `identity`.")
    return options.forecast


def _columns(
    table: Table, options: TrainingOptions, asked: ForecastOptions
) -> tuple[Column, Column, Column | None, list[Column]]:
    names = [options.target] if isinstance(options.target, str) else options.target
    if len(names) > 1:
        raise InputError("A forecast has one target. Stack several, and name `forecast.series`.")
    target, time = table[names[0]], table[asked.time]
    series = None if asked.series is None else table[asked.series].as_category()
    categorical = {table[name].name for name in options.categorical}
    if target.type == "empty":
        raise InputError(f"Too little data: the target {quote(target.name)} is empty.")
    if target.rule.kind != "number" or target.name in categorical:
        raise InputError(f"Forecasting needs numbers, but the target {quote(target.name)} is not.")
    if len(asked.covariates) > _MOST_COVARIATES:
        raise LimitError(f"A forecast may have at most {_MOST_COVARIATES} covariates.")
    covariates = [table[name] for name in asked.covariates]
    roles = [one.name for one in (target, time, series, *covariates) if one]
    ignored = [table[name].name for name in options.ignore]
    if twice := [name for name in dict.fromkeys(roles) if (roles + ignored).count(name) > 1]:
        raise InputError(
            f"{listed(twice)} can be only one of the target, the time, the series, a covariate "
            "or ignored."
        )
    for column in covariates:
        if column.type in ("empty", "text") and column.name not in categorical:
            held = "is empty" if column.type == "empty" else "is free text"
            raise InputError(f"The covariate {quote(column.name)} {held}.")
    covariates.sort(key=lambda column: table.names.index(column.name))
    covariates = [one.as_category() if one.name in categorical else one for one in covariates]
    return target, time, series, covariates


def _check_enough(panel: Panel, horizon: int) -> None:
    longest = int(panel.known.argmax())
    most, needed = int(panel.known[longest]), max(_FEWEST_STEPS, horizon + 1)
    if len(panel.labels) == 1:
        needed = max(needed, FEWEST_ROWS)
    if most < needed:
        whose = "There are" if len(panel.labels) == 1 else "The longest series has"
        raise InputError(
            f"Too little data. {whose} {counted(most, 'value')}, up to "
            f"{panel.where(panel.lasts[longest])}, and a horizon of {horizon:,} needs {needed:,}."
        )


def _key_nodes(names: list[str], options: TrainingOptions, layout: Layout) -> KeyNodeOptions:
    """`keep` and `costs` name the network's inputs, as the key-node report does."""
    columns = (
        Column(name, "number", Rule(name=name, kind="number"), np.empty(0)) for name in names
    )
    settled = settle_key_nodes(Table(0, tuple(columns)), options, names)
    # A covariate that marks closures acts outside the network, which would think it useless.
    closing = [one.rule.name for one in layout.covariates if one.closing_values]
    keep = list(dict.fromkeys(settled.keep + closing))
    fits = all(len(keep) <= size for size in settled.sizes)
    return settled.model_copy(update={"keep": keep}) if fits else settled
