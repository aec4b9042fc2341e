"""Asks a forecasting model what comes next, and how well it fits what came before."""

import math

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.errors import InputError
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.planning import short_series
from keynodes.forecasting.posing import network_values
from keynodes.forecasting.requests import RequestReader, label_key
from keynodes.forecasting.results import Fitted, Forecast
from keynodes.forecasting.setup import FittedForecast, ForecastSetup, shown_steps
from keynodes.forecasting.windows import FEWEST_VALUES, read
from keynodes.inference.fitted import FittedModel
from keynodes.tables import Label, Source
from keynodes.tables.names import listed, quote

__all__ = ["Fitted", "Forecast", "fitted", "forecast"]

NOT_A_FORECASTER = "This model was not trained to forecast: ask it to predict instead."


def forecast(
    model: FittedForecast,
    history: Source | None = None,
    future: Source | None = None,
    interval: float | None = None,
    variant: str | None = None,
) -> Forecast:
    """Continue the training series, or those of `history`. `future` rows give the covariates."""
    setup, interval = _setup(model, variant), 0.9 if interval is None else interval
    if not 0 < interval < 1:
        raise InputError("`interval` must lie between 0 and 1, such as 0.9.")
    reader, warnings = RequestReader(setup, model.target_rules[0]), list[str]()
    panel = reader.panel(history, future, warnings)
    warnings += short_series(panel, setup.layout)
    steps = np.tile(np.arange(1, setup.horizon + 1), (len(panel.labels), 1))
    cells = (panel.lasts[:, None] + steps).ravel()
    variant = _choose(model, variant, _lacks(setup, panel, cells, reader.absent))

    rows = zip(
        (label for label in panel.labels for _ in range(setup.horizon)),
        setup.clock.write(panel.times[cells], panel.offsets[cells]),
        *_answer(model, setup, variant, panel, panel.lasts, steps, interval).tolist(),
        strict=True,
    )
    forecasts = [
        {"series": series, "time": time, "value": value, "lower": lower, "upper": upper}
        for series, time, value, lower, upper in rows
    ]
    reply = {"variant": variant, "interval": interval, "forecasts": forecasts}
    return Forecast.model_validate(reply | {"warnings": list(dict.fromkeys(warnings))})


def fitted(model: FittedModel, series: Label | None = None, variant: str | None = None) -> Fitted:
    """A training series, the first unless one is named, beside its one-step forecasts."""
    if not isinstance(model, FittedForecast):
        raise InputError(NOT_A_FORECASTER)
    setup = _setup(model, variant)
    panel, index, variant = setup.panel, 0, variant if variant in model.networks else "full"
    names = [label for label in panel.labels if label is not None]
    if series is not None:
        keys = [label_key(label) for label in names]
        if label_key(series) not in keys:
            known = f"there are {listed(names, 10)}" if names else "the model has one, unnamed"
            raise InputError(f"There is no series {quote(series)}; {known}.")
        index = keys.index(label_key(series))

    start, last = panel.starts[index], panel.lasts[index]
    cells = np.arange(max(start, last + 1 - shown_steps(setup.layout)), last + 1)
    answers = np.full(len(cells), np.nan)
    has_origin = (cells - start >= FEWEST_VALUES) & ~np.isnan(panel.target[cells - 1])
    if len(origins := cells[has_origin] - 1):
        steps = np.ones((len(origins), 1), np.intp)
        answers[has_origin] = _answer(model, setup, variant, panel, origins, steps)[0]
    times = setup.clock.write(panel.times[cells], panel.offsets[cells])
    rows = zip(times, _or_none(panel.target[cells]), _or_none(answers), strict=True)
    season = setup.layout.seasons.naive
    return Fitted.model_validate(
        {
            "names": names,
            "series": panel.labels[index],
            "variant": variant,
            "frequency": setup.clock.frequency,
            "season": season if season > 1 else None,
            "horizon": setup.horizon,
            "history": [{"time": t, "value": value, "fitted": fit} for t, value, fit in rows],
        }
    )


def _setup(model: FittedForecast, variant: str | None) -> ForecastSetup:
    if variant not in (None, "auto", *model.networks):
        raise InputError(
            f"There is no variant {quote(variant)}; there are {listed(list(model.networks), 30)}."
        )
    return model.forecast_setup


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
    setup: ForecastSetup,
    variant: str,
    panel: Panel,
    origins: Indices,
    steps: Indices,
    interval: float = 0.9,
) -> Doubles:
    """`[3, windows × steps]`: the values, and the lower and upper ends of their bands."""
    network, calibration = model.networks[variant], setup.calibrations[variant]
    parts = []
    for reading in read(setup.layout, panel, origins, steps):
        inputs = network.encoder.encode_derived(network_values(reading, network.encoder))
        outputs = model.loss.decode(network.forward(inputs))[:, 0]
        values = calibration.blend.apply(reading, network.encoder.columns, outputs)
        parts.append([values, calibration.bands.half_widths(reading, interval)])
    values, halves = np.concatenate(parts, axis=1)
    # What has never been negative, in training or in this series, is not forecast to be.
    is_bounded = setup.is_never_negative & (np.fmin.reduceat(panel.target, panel.starts) >= 0)
    floors = np.where(is_bounded, 0, -np.inf)[panel.owners[origins]].repeat(steps.shape[1])
    values = np.maximum(values, floors)
    return np.array([values, np.maximum(values - halves, floors), values + halves])


def _or_none(values: Doubles) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
