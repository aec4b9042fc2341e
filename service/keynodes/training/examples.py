"""Encoded rows, with their targets."""

from dataclasses import dataclass

from keynodes.arrays import Floats
from keynodes.encoding.encoder import Encoder, Inputs
from keynodes.losses import Targets


@dataclass(frozen=True)
class Examples:
    encoder: Encoder
    inputs: Inputs
    targets: Targets

    @property
    def y(self) -> Floats:
        return self.targets.y
