"""What a network learns: one object for each loss, and the targets that it scores against."""

from keynodes.losses.base import Loss
from keynodes.losses.classification import CrossEntropy, SquaredClassError
from keynodes.losses.registry import StoredLoss, classification_loss
from keynodes.losses.regression import AbsoluteError, QuantileLoss, RegressionLoss, SquaredError
from keynodes.losses.targets import Targets
from keynodes.losses.tweedie import LogLinkMean, TweedieDeviance

__all__ = [
    "AbsoluteError",
    "CrossEntropy",
    "LogLinkMean",
    "Loss",
    "QuantileLoss",
    "RegressionLoss",
    "SquaredClassError",
    "SquaredError",
    "StoredLoss",
    "Targets",
    "TweedieDeviance",
    "classification_loss",
]
