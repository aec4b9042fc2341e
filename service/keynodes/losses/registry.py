"""Which loss a job or a model file names."""

from collections.abc import Sequence

from keynodes.losses.classification import ClassificationLoss, CrossEntropy, SquaredClassError
from keynodes.losses.regression import AbsoluteError, QuantileLoss, SquaredError
from keynodes.losses.tweedie import LogLinkMean, TweedieDeviance
from keynodes.options.algorithm import TransferFunction

StoredLoss = (
    SquaredError
    | AbsoluteError
    | QuantileLoss
    | TweedieDeviance
    | LogLinkMean
    | CrossEntropy
    | SquaredClassError
)


def classification_loss(classes: int, functions: Sequence[TransferFunction]) -> ClassificationLoss:
    """A softmax, unless output functions are named."""
    size = 1 if classes == 2 else classes
    kind = CrossEntropy if set(functions) == {"identity"} else SquaredClassError
    nodes = [functions[i % len(functions)] for i in range(size)]
    return kind(classes=classes, functions=nodes, offsets=[0.0] * size, scales=[1.0] * size)
