"""Asks a forecasting model what comes next, and how well it fits what came before."""

from typing import TYPE_CHECKING

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.errors import InputError
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.planning import short_series
from keynodes.forecasting.posing import network_values
from keynodes.forecasting.requests import RequestReader
from keynodes.forecasting.results import Fitted, Forecast
from keynodes.forecasting.setup import FITTED_STEPS, ForecastSetup
from keynodes.forecasting.windows import FEWEST_VALUES, Reading, read
from keynodes.tables import Label, Source
from keynodes.tables.cells import as_text
from keynodes.tables.names import fold, listed, quote

if TYPE_CHECKING:
    from keynodes.models.model import Model

__all__ = ["Fitted", "Forecast", "fitted", "forecast"]


def forecast(
    model: "Model",
    history: Source | None = None,
    future: Source | None = None,
    interval: float | None = None,
    variant: str | None = None,
) -> Forecast:
    """Continue the training series, or those of `history`. `future` rows give the covariates."""
    setup, variant = _choose(model, variant)
    interval = 0.9 if interval is None else interval
    if not 0 < interval < 1:
        raise InputError("`interval` must lie between 0 and 1, such as 0.9.")
    warnings: list[str] = []
    inputs = model.networks[variant].encoder.columns
    panel = RequestReader(setup, model.target_rules[0]).panel(history, future, inputs, warnings)
    warnings += short_series(panel, setup.layout)

    steps = np.tile(np.arange(1, setup.horizon + 1), (len(panel.labels), 1))
    reading, values = _answer(model, variant, panel, panel.lasts, steps)
    halves = setup.calibrations[variant].half_widths(reading, steps.ravel(), interval)
    cells = (panel.lasts[:, None] + steps).ravel()
    floors = _floors(setup, panel)[panel.owners[cells]]
    rows = zip(
        (label for label in panel.labels for _ in range(setup.horizon)),
        setup.clock.write(panel.times[cells], panel.offsets[cells]),
        *np.maximum(
            [values, values - halves, np.maximum(values, floors) + halves], floors
        ).tolist(),
        strict=True,
    )
    forecasts = [
        {"series": series, "time": time, "value": value, "lower": lower, "upper": upper}
        for series, time, value, lower, upper in rows
    ]
    reply = {"variant": variant, "interval": interval, "forecasts": forecasts}
    return Forecast.model_validate(reply | {"warnings": list(dict.fromkeys(warnings))})


def fitted(model: "Model", series: Label | None = None, variant: str | None = None) -> Fitted:
    """A training series, the first unless one is named, beside its one-step forecasts."""
    setup, variant = _choose(model, variant)
    panel, index = setup.panel, 0
    names = [label for label in panel.labels if label is not None]
    if series is not None:
        keys = [fold(as_text(label) or "") for label in names]
        if (key := fold(as_text(series) or "")) not in keys:
            known = f"there are {listed(names, 10)}" if names else "the model has one, unnamed"
            raise InputError(f"There is no series {quote(series)}; {known}.")
        index = keys.index(key)

    start, last = panel.starts[index], panel.lasts[index]
    cells = np.arange(max(start, last + 1 - FITTED_STEPS), last + 1)
    answers = np.full(len(cells), np.nan)
    has_origin = (cells - start >= FEWEST_VALUES) & ~np.isnan(panel.target[cells - 1])
    if len(origins := cells[has_origin] - 1):
        values = _answer(model, variant, panel, origins, np.ones((len(origins), 1), np.intp))[1]
        answers[has_origin] = values.clip(_floors(setup, panel)[index])
    both = np.array([panel.target[cells], answers])
    times = setup.clock.write(panel.times[cells], panel.offsets[cells])
    rows = zip(times, *np.where(np.isnan(both), None, both).tolist(), strict=True)  # type: ignore[call-overload]
    naive = setup.layout.seasons.naive
    return Fitted.model_validate(
        {
            "names": names,
            "series": panel.labels[index],
            "variant": variant,
            "frequency": setup.clock.frequency,
            "season": naive if naive > 1 else None,
            "horizon": setup.horizon,
            "history": [{"time": t, "value": value, "fitted": fit} for t, value, fit in rows],
        }
    )


def _choose(model: "Model", variant: str | None) -> tuple[ForecastSetup, str]:
    if model.forecast_setup is None:
        raise InputError("This model was not trained to forecast: ask it to predict instead.")
    if variant not in (None, "auto", *model.networks):
        raise InputError(
            f"There is no variant {quote(variant)}; there are {listed(list(model.networks), 30)}."
        )
    return model.forecast_setup, variant if variant in model.networks else "full"


def _answer(
    model: "Model", variant: str, panel: Panel, origins: Indices, steps: Indices
) -> tuple[Reading, Doubles]:
    setup, network = model.forecast_setup, model.networks[variant]
    assert setup
    reading, encoder = read(setup.layout, panel, origins, steps), network.encoder
    outputs = network.forward(encoder.encode_derived(network_values(reading, encoder)))[:, 0]
    smoothed, rows = reading.smoothed_with(encoder.columns), np.arange(steps.size)
    blended = setup.calibrations[variant].blend(reading, rows, smoothed, outputs.astype(float))
    return reading, reading.level + reading.scale * blended


def _floors(setup: ForecastSetup, panel: Panel) -> Doubles:
    """What has never been negative, in training or in this series, is not forecast to be."""
    is_bounded = setup.is_never_negative & (np.fmin.reduceat(panel.target, panel.starts) >= 0)
    return np.where(is_bounded, 0, -np.inf)
