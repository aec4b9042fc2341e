"""An algorithm with nothing left open: what one member of the committee is trained by."""

import math
from dataclasses import dataclass, replace

from keynodes.options.algorithm import Algorithm, TransferFunction


@dataclass(frozen=True)
class Recipe:
    algorithm: Algorithm  # for the settings that never depend on the table
    hidden_functions: tuple[TransferFunction, ...]
    node_batches: tuple[int, ...]
    batch_size: int
    epochs: int
    learning_rate: float
    segment_rate: float
    weight_decay: float
    group_shrinkage: float
    direct_links: bool
    sparsity: float = 0.0  # a group lasso on each link, so that a node reads few inputs
    lasso: float = 0.0  # on each weight, so that a link changes in few places
    level_rate: float = 1.0  # of a category's weights, as a share of the learning rate
    huber: float = 0.0  # in deviations of what is left to learn: a larger miss pulls no harder
    segment_decay: float = 0.0  # beyond the weight decay: it straightens the piecewise links
    bend_rate: float = 0.0  # of the curve that all nodes share on an input; a share of the rate
    whitening: float = 0.0  # added to each variance of the inputs before whitening; 0 for none
    label_smoothing: float = 0.0  # the share of a row's label that goes to all classes
    dropout: float = 0.0
    swapping: float = 0.0  # the share of input values taken from another row in each step
    fan_in: float = 1.0  # the share of the input columns that each node is linked to
    outgoing_rate: float = 1.0  # as a share of the learning rate
    initial_scale: float = 1.0  # a factor on the initial weights into the hidden layer
    ranks: bool = False  # piecewise links start straight in the input's rank, not in its value
    roughness: float = 0.0  # the size of a random walk along each new piecewise link
    screening: bool = False  # learn only from the columns that go with the target
    stop_epoch: int | None = None  # keep this epoch's weights, in place of the best validated ones
    name: str = ""  # in the portfolio

    @property
    def is_linear(self) -> bool:
        """Whether the hidden nodes stay silent, so that the direct links answer alone."""
        return self.outgoing_rate == 0


def narrowed(recipe: Recipe, width: float) -> Recipe:
    """For this share of the inputs, among which there is less left to weed out."""
    return replace(recipe, group_shrinkage=recipe.group_shrinkage * math.sqrt(width))
