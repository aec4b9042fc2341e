"""An algorithm with nothing left open: what one member of the committee is trained by."""

from dataclasses import dataclass

from keynodes.algorithm import Algorithm, TransferFunction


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
