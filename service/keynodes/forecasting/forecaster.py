"""Asks a forecasting model what comes next, and how well it fits what came before."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.errors import InputError
from keynodes.forecasting.annual import FEWEST_YEARS, has_years
from keynodes.forecasting.future import blank_rows, far_out, lacking, with_covariates
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.planning import short_series
from keynodes.forecasting.problem import network_values
from keynodes.forecasting.requests import RequestReader, find_series
from keynodes.forecasting.results import Fitted, Forecast, FutureRows
from keynodes.forecasting.setup import FittedForecast, ForecastSetup, shown_steps
from keynodes.forecasting.windows import FEWEST_VALUES, WindowFeatures, read, read_rolling
from keynodes.inference.fitted import FittedModel
from keynodes.tables import Label, Source
from keynodes.tables.names import listed, quote

__all__ = ["Fitted", "Forecast", "FutureRows", "fitted", "forecast", "future_rows"]

_STEP_FIELDS = "series", "time", "value", "lower", "upper", "mean", "date"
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
        panel = with_covariates(setup, _columns(model, variant), panel, warnings)
    steps = np.tile(np.arange(1, setup.horizon + 1), (len(panel.labels), 1))
    cells = panel.cells_ahead.ravel()
    variant = _choose(model, variant, lacking(setup, panel, reader.absent))
    warnings += short_series(panel, setup.layout)
    if history is not None and has_years(setup.panel).all():
        warnings += _short_of_years(setup, panel)

    batches = read(setup.layout, panel, panel.lasts, steps)
    *answers, beyond = _answer(model, variant, panel, panel.lasts, batches, interval)
    warnings += far_out(setup, _columns(model, variant), panel, beyond)
    rows = zip(
        (label for label in panel.labels for _ in range(setup.horizon)),
        setup.clock.write(panel.times[cells], panel.offsets[cells]),
        *(one.tolist() for one in answers),
        setup.clock.write_dates(panel.times[cells]),
        strict=True,
    )
    forecasts = [dict(zip(_STEP_FIELDS, row, strict=True)) for row in rows]
    reply = {"variant": variant, "interval": interval, "forecasts": forecasts}
    return Forecast.model_validate(reply | {"warnings": list(dict.fromkeys(warnings))})


def future_rows(model: FittedModel, variant: str | None = None) -> FutureRows:
    """The rows that `future` must hold for the training series, to fill in and send back."""
    if not isinstance(model, FittedForecast):
        raise InputError(NOT_A_FORECASTER)
    return blank_rows(_setup(model, variant), _columns(model, variant))


def fitted(model: FittedModel, series: Label | None = None, variant: str | None = None) -> Fitted:
    """A training series, the first unless one is named, beside its one-step forecasts."""
    if not isinstance(model, FittedForecast):
        raise InputError(NOT_A_FORECASTER)
    setup = _setup(model, variant)
    variant = variant if variant in model.networks else "full"
    panel = setup.panel
    panel = panel.select(np.arange(1) if series is None else find_series(panel, [series]))

    last = int(panel.lasts[0])
    cells = np.arange(max(0, last + 1 - shown_steps(setup.layout)), last + 1)
    answers = np.full(len(cells), np.nan)
    has_origin = (cells >= FEWEST_VALUES) & ~np.isnan(panel.target[cells - 1])
    if len(origins := cells[has_origin] - 1):
        features = read_rolling(setup.layout, panel, origins, np.ones((len(origins), 1), np.intp))
        answers[has_origin] = _answer(model, variant, panel, origins, [features])[0]
    times = setup.clock.write(panel.times[cells], panel.offsets[cells])
    dates = setup.clock.write_dates(panel.times[cells])
    past = zip(times, dates, _or_none(panel.target[cells]), _or_none(answers), strict=True)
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
            "history": [
                {"time": time, "date": date, "value": value, "fitted": fit}
                for time, date, value, fit in past
            ],
        }
    )


def _setup(model: FittedForecast, variant: str | None) -> ForecastSetup:
    if variant not in (None, "auto", *model.networks):
        raise InputError(
            f"There is no variant {quote(variant)}; there are {listed(list(model.networks), 30)}."
        )
    return model.forecast_setup


def _columns(model: FittedForecast, variant: str | None) -> tuple[str, ...]:
    return model.networks[variant if variant in model.networks else "full"].encoder.columns


def _short_of_years(setup: ForecastSetup, panel: Panel) -> list[str]:
    if not setup.layout.annual_steps or has_years(panel).all():
        return []
    return [
        f"The model learns a series' yearly pattern and holidays from its history, but some of "
        f"`history` covers under {FEWEST_YEARS} years. Send whole series for the best forecasts."
    ]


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
    batches: Iterable[WindowFeatures],
    interval: float = 0.9,
) -> list[Doubles]:
    """The medians, the bands' two ends, the means, and then `WindowFeatures.beyond`."""
    setup, network, parts = model.forecast_setup, model.networks[variant], []
    calibration, columns = setup.calibrations[variant], network.encoder.columns
    for features in batches:
        inputs = network.encoder.encode_derived(network_values(features, network.encoder))
        corrections = np.zeros((2, len(features.steps)))
        corrections[0] = model.loss.decode(network.forward(inputs))[:, 0]
        corrections[0] -= features.smoothed_with(columns)
        if setup.autoregression:
            corrections[1] = setup.autoregression.predict(features.regressors, features.steps)
        parts.append(
            np.vstack(
                [calibration.apply(features, columns, corrections, interval), features.beyond]
            )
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
