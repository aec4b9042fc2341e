"""What a user may ask of a training run."""

from keynodes.options.forecast import ForecastOptions
from keynodes.options.key_nodes import KeyNodeOptions
from keynodes.options.training import Task, TrainingOptions
from keynodes.options.validation import ValidationOptions

__all__ = ["ForecastOptions", "KeyNodeOptions", "Task", "TrainingOptions", "ValidationOptions"]
