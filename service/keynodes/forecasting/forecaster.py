"""Asks a forecasting model what comes next, and how well it fits what came before."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.errors import InputError
from keynodes.forecasting.annual import FEWEST_YEARS, has_years
from keynodes.forecasting.covariates import Covariate
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.planning import short_series
from keynodes.forecasting.problem import network_values
from keynodes.forecasting.requests import RequestReader, find_series
from keynodes.forecasting.results import Fitted, Forecast
from keynodes.forecasting.setup import FittedForecast, ForecastSetup, shown_steps
from keynodes.forecasting.windows import FEWEST_VALUES, Reading, read, read_rolling
from keynodes.inference.fitted import FittedModel
from keynodes.tables import Label, Source
from keynodes.tables.names import counted, listed, quote

__all__ = ["Fitted", "Forecast", "fitted", "forecast"]

NOT_A_FORECASTER = "This model was not trained to forecast: ask it to predict instead."


def forecast(
    model: FittedForecast,
    history: Source | None = None,
    future: Source | None = None,
    interval: float | None = None,
    variant: str | None = None,
    series: Label | Sequence[Label] | None = None,
) -> Forecast:
    """Continue the training series, or those of `history`. `future` rows give the covariates."""
    setup, interval = _setup(model, variant), 0.9 if interval is None else interval
    if not 0 < interval < 1:
        raise InputError("`interval` must lie between 0 and 1, such as 0.9.")
    reader, warnings = RequestReader(setup, model.target_rules[0]), list[str]()
    panel = reader.panel(history, future, warnings)
    if series is not None:
        asked = [series] if isinstance(series, str | int | float) else list(series)
        panel = panel.select(find_series(panel, asked))
    else:
        panel = _with_covariates(model, variant, panel, warnings)
    steps = np.tile(np.arange(1, setup.horizon + 1), (len(panel.labels), 1))
    cells = (panel.lasts[:, None] + steps).ravel()
    variant = _choose(model, variant, _lacks(setup, panel, cells, reader.absent))
    warnings += short_series(panel, setup.layout)
    if history is not None and has_years(setup.panel).all():
        warnings += _short_of_years(setup, panel)

    readings = read(setup.layout, panel, panel.lasts, steps)
    *answers, beyond = _answer(model, variant, panel, panel.lasts, readings, interval)
    warnings += _far_out(model, variant, panel, cells, beyond)
    rows = zip(
        (label for label in panel.labels for _ in range(setup.horizon)),
        setup.clock.write(panel.times[cells], panel.offsets[cells]),
        *(one.tolist() for one in answers),
        strict=True,
    )
    forecasts = [
        {"series": name, "time": time, "value": value, "lower": lower, "upper": upper, "mean": mean}
        for name, time, value, lower, upper, mean in rows
    ]
    reply = {"variant": variant, "interval": interval, "forecasts": forecasts}
    return Forecast.model_validate(reply | {"warnings": list(dict.fromkeys(warnings))})


def fitted(model: FittedModel, series: Label | None = None, variant: str | None = None) -> Fitted:
    """A training series, the first unless one is named, beside its one-step forecasts."""
    if not isinstance(model, FittedForecast):
        raise InputError(NOT_A_FORECASTER)
    setup = _setup(model, variant)
    variant = variant if variant in model.networks else "full"
    panel = setup.panel
    panel = panel.select(np.arange(1) if series is None else find_series(panel, [series]))

    last = int(panel.lasts[0])
    cells = np.arange(max(0, last + 1 - shown_steps(setup.layout)), len(panel.target))
    answers = np.full(len(cells), np.nan)
    has_origin = (cells >= FEWEST_VALUES) & (cells <= last) & ~np.isnan(panel.target[cells - 1])
    if len(origins := cells[has_origin] - 1):
        reading = read_rolling(setup.layout, panel, origins, np.ones((len(origins), 1), np.intp))
        answers[has_origin] = _answer(model, variant, panel, origins, [reading])[0]
    times = setup.clock.write(panel.times[cells], panel.offsets[cells])
    dates = setup.clock.write_dates(panel.times[cells])
    past = zip(
        times, dates, _or_none(panel.target[cells[0] : last + 1]), _or_none(answers), strict=False
    )
    covariates, ahead = setup.layout.covariates, slice(-setup.horizon, None)
    future = zip(times[ahead], dates[ahead], panel.covariates[:, ahead].T.tolist(), strict=True)
    season = setup.layout.seasons.naive
    return Fitted.model_validate(
        {
            "names": [label for label in setup.panel.labels if label is not None],
            "series": panel.labels[0],
            "variant": variant,
            "frequency": setup.clock.frequency,
            "season": season if season > 1 else None,
            "horizon": setup.horizon,
            "gaps": setup.gaps,
            "time_column": setup.clock.rule.name,
            "series_column": setup.series_rule and setup.series_rule.name,
            "covariates": [one.rule.name for one in covariates],
            "history": [
                {"time": time, "date": date, "value": value, "fitted": fit}
                for time, date, value, fit in past
            ],
            "future": [
                {"time": time, "date": date, "covariates": _written(covariates, values)}
                for time, date, values in future
            ],
        }
    )


def _written(covariates: list[Covariate], values: list[float]) -> dict[str, Label | None]:
    return {one.rule.name: one.write(x) for one, x in zip(covariates, values, strict=True)}


def _setup(model: FittedForecast, variant: str | None) -> ForecastSetup:
    if variant not in (None, "auto", *model.networks):
        raise InputError(
            f"There is no variant {quote(variant)}; there are {listed(list(model.networks), 30)}."
        )
    return model.forecast_setup


def _with_covariates(
    model: FittedForecast, variant: str | None, panel: Panel, warnings: list[str]
) -> Panel:
    """Without the series that were given no future, or have ended, unless that is all of them."""
    setup = model.forecast_setup
    columns = model.networks[variant if variant in model.networks else "full"].encoder.columns
    is_used = [one.rule.name in columns for one in setup.layout.covariates]
    cells = panel.lasts[:, None] + np.arange(1, setup.horizon + 1)
    is_blank = np.isnan(panel.covariates[is_used][:, cells])
    is_given = ~is_blank.all(axis=(0, 2))
    if not is_given.any():
        return panel
    is_complete, ends = ~is_blank.any(axis=(0, 2)), panel.times[panel.lasts]
    # A future with holes is a mistake to name, unless the series ended before the complete ones.
    has_ended = ~is_complete & (ends < np.median(ends[is_complete])) if is_complete.any() else False
    is_kept = is_given & np.logical_not(has_ended)
    if not is_kept.all():
        names = listed([panel.labels[i] for i in np.flatnonzero(~is_kept).tolist()])
        warnings.append(
            f"These series were left out, since their next steps have no covariates: {names}."
        )
    return panel.select(np.flatnonzero(is_kept))


def _short_of_years(setup: ForecastSetup, panel: Panel) -> list[str]:
    if not setup.layout.annual_steps or has_years(panel).all():
        return []
    return [
        f"The model learns a series' yearly pattern and holidays from its history, but some of "
        f"`history` covers under {FEWEST_YEARS} years. Send whole series for the best forecasts."
    ]


def _far_out(
    model: FittedForecast, variant: str, panel: Panel, cells: Indices, beyond: Doubles
) -> list[str]:
    """A warning for each covariate outside the range of training, or of a series' own history."""
    warnings, columns = [], model.networks[variant].encoder.columns
    covariates = model.forecast_setup.layout.covariates
    for one, values, effect in zip(covariates, panel.covariates, beyond, strict=True):
        is_new, name = one.is_far_out(values[cells]), one.rule.name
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


def _lacks(setup: ForecastSetup, panel: Panel, cells: Indices, absent: list[str]) -> dict[str, str]:
    """For each covariate that cannot be used, what to tell a caller who needs it."""
    lacks = {name: f"`history` lacks the column {quote(name)}." for name in absent}
    for one, values in zip(setup.layout.covariates, panel.covariates, strict=True):
        if len(blank := cells[np.isnan(values[cells])]):
            lacks.setdefault(
                one.rule.name,
                f"The covariate {quote(one.rule.name)} is missing for {panel.where(blank[0])}. "
                f"Send it in `future` rows, for each of the {setup.horizon:,} steps ahead.",
            )
    return lacks


def _choose(model: FittedForecast, asked: str | None, lacks: dict[str, str]) -> str:
    """`full`, unless one is named. `auto` falls back on the best that the covariates allow."""
    variants = sorted(model.description.variants, key=lambda variant: variant.metrics["mase"])
    able = [variant.name for variant in variants if lacks.keys().isdisjoint(variant.inputs)]
    if asked == "auto" and lacks and able:
        return able[0]
    name = asked if asked in model.networks else "full"
    if name not in able:
        columns = model.networks[name].encoder.columns
        raise InputError(next(lacks[column] for column in columns if column in lacks))
    return name


def _answer(
    model: FittedForecast,
    variant: str,
    panel: Panel,
    origins: Indices,
    readings: Iterable[Reading],
    interval: float = 0.9,
) -> list[Doubles]:
    """The medians, the bands' two ends, the means, and then `Reading.beyond`."""
    setup, network, parts = model.forecast_setup, model.networks[variant], []
    calibration, columns = setup.calibrations[variant], network.encoder.columns
    for reading in readings:
        inputs = network.encoder.encode_derived(network_values(reading, network.encoder))
        corrections = np.zeros((2, len(reading.steps)))
        corrections[0] = model.loss.decode(network.forward(inputs))[:, 0]
        corrections[0] -= reading.smoothed_with(columns)
        if setup.autoregression:
            corrections[1] = setup.autoregression.predict(reading.regressors, reading.steps)
        parts.append(
            np.vstack([calibration.apply(reading, columns, corrections, interval), reading.beyond])
        )
    answers = np.concatenate(parts, axis=1)
    # What has never been negative, in training or in this series, is not forecast to be.
    is_bounded = setup.is_never_negative & (np.fmin.reduceat(panel.target, panel.starts) >= 0)
    floors = np.where(is_bounded, 0, -np.inf)[panel.owners[origins]]
    floors = floors.repeat(answers.shape[1] // len(origins))
    (values, means), halves = np.maximum(answers[:2], floors), answers[2]
    return [values, np.maximum(values - halves, floors), values + halves, means, answers[3:]]


def _or_none(values: Doubles) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
