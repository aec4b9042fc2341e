"""Networks that size themselves and find the few inputs that matter."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keynodes.errors import InputError, KeynodesError, LimitError, TrainingError
    from keynodes.model.model import Model, Prediction
    from keynodes.monitor import Monitor
    from keynodes.options import TrainingOptions
    from keynodes.pipeline import plan, train
    from keynodes.planning import Plan
    from keynodes.tables import ReadOptions, Table, read_table
    from keynodes.warm_up import compile_kernels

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
_HOMES = {
    "errors": ("InputError", "KeynodesError", "LimitError", "TrainingError"),
    "model.model": ("Model", "Prediction"),
    "monitor": ("Monitor",),
    "options": ("TrainingOptions",),
    "pipeline": ("plan", "train"),
    "warm_up": ("compile_kernels",),
    "planning": ("Plan",),
    "tables": ("ReadOptions", "Table", "read_table"),
}


def __getattr__(name: str) -> object:
    """Import on first use: numba and polars take most of a second."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"keynodes.{home}"), name)
    raise AttributeError(f"module 'keynodes' has no attribute {name!r}")
