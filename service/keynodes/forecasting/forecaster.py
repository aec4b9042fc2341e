"""Asks a forecasting model what comes next, and how well it fits what came before."""

from typing import TYPE_CHECKING

from keynodes.errors import InputError
from keynodes.forecasting.results import Fitted, Forecast
from keynodes.tables import Label, Source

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
    raise InputError("This model was not trained to forecast.")


def fitted(model: "Model", series: Label | None = None, variant: str | None = None) -> Fitted:
    """A training series, the first unless one is named, beside its one-step forecasts."""
    raise InputError("This model was not trained to forecast.")
