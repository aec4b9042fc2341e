"""The covariates in the steps ahead: which are needed, which are absent, and which are far out."""

from collections.abc import Collection

import numpy as np

from keynodes.arrays import Doubles
from keynodes.forecasting.covariates import Covariate
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.results import FutureRows
from keynodes.forecasting.setup import ForecastSetup
from keynodes.tables import Label
from keynodes.tables.names import counted, listed, quote


def blank_rows(setup: ForecastSetup, columns: Collection[str]) -> FutureRows:
    """For the training series and a variant with these inputs."""
    panel, series = setup.panel, setup.series_rule.name if setup.series_rule else None
    cells = panel.cells_ahead.ravel()
    table: dict[str, list[Label | None]] = {}
    if series is not None:
        table[series] = [panel.labels[i] for i in panel.owners[cells].tolist()]
    table[setup.clock.rule.name] = [*setup.clock.write(panel.times[cells], panel.offsets[cells])]
    used = _used(setup, panel, columns)
    table |= {one.rule.name: list(map(one.write, x[cells].tolist())) for one, x in used}
    return FutureRows(
        time_column=setup.clock.rule.name,
        series_column=series,
        covariates=[one.rule.name for one, _ in used],
        names=[label for label in panel.labels if label is not None],
        complete=not any(np.isnan(x[cells]).any() for _, x in used),
        rows=[dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)],
    )


def _used(
    setup: ForecastSetup, panel: Panel, columns: Collection[str]
) -> list[tuple[Covariate, Doubles]]:
    pairs = zip(setup.layout.covariates, panel.covariates, strict=True)
    return [(one, values) for one, values in pairs if one.rule.name in columns]


def with_covariates(
    setup: ForecastSetup, columns: Collection[str], panel: Panel, warnings: list[str]
) -> Panel:
    """Without the series that were given no future, or have ended, unless that is all of them."""
    is_blank = np.isnan([x[panel.cells_ahead] for _, x in _used(setup, panel, columns)])
    if is_blank.all() or not is_blank.any():
        return panel
    is_kept, is_complete = ~is_blank.all(axis=(0, 2)), ~is_blank.any(axis=(0, 2))
    # A future with holes is a mistake to name, unless the series ended before the complete ones.
    if is_complete.any():
        ends = panel.times[panel.lasts]
        is_kept &= is_complete | (ends >= np.median(ends[is_complete]))
    if not is_kept.all():
        names = listed([panel.labels[i] for i in np.flatnonzero(~is_kept).tolist()])
        warnings.append(
            f"These series were left out, since their next steps have no covariates: {names}."
        )
    return panel.select(np.flatnonzero(is_kept))


def lacking(setup: ForecastSetup, panel: Panel, absent: list[str]) -> dict[str, str]:
    """For each covariate that cannot be used, what to tell a caller who needs it."""
    lacks = {name: f"`history` lacks the column {quote(name)}." for name in absent}
    cells = panel.cells_ahead.ravel()
    for one, values in zip(setup.layout.covariates, panel.covariates, strict=True):
        if len(blank := cells[np.isnan(values[cells])]):
            lacks.setdefault(
                one.rule.name,
                f"The covariate {quote(one.rule.name)} is missing for {panel.where(blank[0])}. "
                f"Send it in `future` rows, for each of the {setup.horizon:,} steps ahead.",
            )
    return lacks


def far_out(
    setup: ForecastSetup, columns: Collection[str], panel: Panel, beyond: Doubles
) -> list[str]:
    """A warning for each covariate outside the range of training, or of a series' own history."""
    warnings, covariates, cells = [], setup.layout.covariates, panel.cells_ahead.ravel()
    for one, values, effect in zip(covariates, panel.covariates, beyond, strict=True):
        is_new, name = one.excess(values[cells]) > 0, one.rule.name
        far = cells[is_new if is_new.any() else effect > 0]
        if name not in columns or not one.range or not len(far):
            continue
        more = f", like {counted(len(far) - 1, 'more step')}" if len(far) > 1 else ""
        known = "the training range, {} to {}".format(*map(one.write, one.range))
        warnings.append(
            f"The covariate {quote(name)} is {one.write(values[far[0]])} for "
            f"{panel.where(far[0])}{more}, which is outside "
            f"{known if is_new.any() else 'the range in the recent history'}. The forecast takes "
            "it as near the end of that range, with a wider band."
        )
    return warnings
