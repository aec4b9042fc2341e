"""What a network learns: one object for each loss, and the targets that it scores against."""

from keynodes.losses.base import Loss
from keynodes.losses.classification import CrossEntropy, SquaredClassError
from keynodes.losses.registry import StoredLoss, classification_loss
from keynodes.losses.regression import AbsoluteError, SquaredError
from keynodes.losses.targets import Targets

__all__ = [
    "AbsoluteError",
    "CrossEntropy",
    "Loss",
    "SquaredClassError",
    "SquaredError",
    "StoredLoss",
    "Targets",
    "classification_loss",
]
