"""The road from a table of series to a forecasting model."""

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.models.model import Model
from keynodes.options import TrainingOptions
from keynodes.planning import Plan
from keynodes.tables import Table
from keynodes.training.run import Run


def plan_forecast(table: Table, options: TrainingOptions, limits: Limits) -> Plan:
    raise InputError("Forecasting is not available.")


def train_forecast(table: Table, options: TrainingOptions, limits: Limits, run: Run) -> Model:
    raise InputError("Forecasting is not available.")
