"""Encoded rows, with their targets."""

from dataclasses import dataclass, field

import numpy as np

from keynodes.arrays import Doubles, Floats
from keynodes.encoding.encoder import Encoder, Inputs
from keynodes.losses import Targets


@dataclass(frozen=True)
class Examples:
    encoder: Encoder
    inputs: Inputs
    targets: Targets
    # What was encoded. Only an encoder with pairs needs it, to derive them from shuffled columns.
    values: Doubles = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def y(self) -> Floats:
        return self.targets.y
