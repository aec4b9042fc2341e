"""Networks that size themselves and find the few inputs that matter."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keynodes.errors import InputError, KeynodesError, LimitError, TrainingError
    from keynodes.models.model import Model, Prediction
    from keynodes.monitor import Monitor
    from keynodes.options import TrainingOptions
    from keynodes.pipeline import compile_kernels, plan, train
    from keynodes.planning import Plan
    from keynodes.tables import ReadOptions, Table, read_table

__all__ = [
    "InputError",
    "KeynodesError",
    "LimitError",
    "Model",
    "Monitor",
    "Plan",
    "Prediction",
    "ReadOptions",
    "Table",
    "TrainingError",
    "TrainingOptions",
    "compile_kernels",
    "plan",
    "read_table",
    "train",
]
_HOMES = ("errors", "monitor", "options", "tables", "planning", "models.model", "pipeline")


def __getattr__(name: str) -> object:
    """Import on first use, lightest module first: numba and polars take most of a second."""
    for home in _HOMES if name in __all__ else ():
        if found := getattr(import_module(f"keynodes.{home}"), name, None):
            return found
    raise AttributeError(f"module 'keynodes' has no attribute {name!r}")
