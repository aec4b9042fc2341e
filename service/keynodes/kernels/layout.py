"""Which row of a weight array holds what. Each node is a column, and its rows run:

    BLANK            always zero: an unknown level or a zeroed input reads it
    BIAS
    numbers          a row for each number, or for each of its knots
    levels           a row for each indicator

A block, which is `LANES` hidden nodes as the kernels take them, goes on with:

    outgoing         a row for each output
    output biases    a row for each output; during training the first node carries them
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

BLANK, BIAS, FIRST_LINK = 0, 1, 2


class Layout:
    """The rows of the links into a node, for features with this many rows each."""

    def __init__(self, number_sizes: Sequence[int], level_sizes: Sequence[int]) -> None:
        self.sizes = np.array([*number_sizes, *level_sizes], np.intp)
        self.bounds = np.cumsum([FIRST_LINK, *self.sizes], dtype=np.int32)  # of each feature's rows
        self.height, first_level = int(self.bounds[-1]), int(self.bounds[len(number_sizes)])
        self.links = slice(FIRST_LINK, self.height)
        self.numbers, self.levels = slice(FIRST_LINK, first_level), slice(first_level, self.height)

    def rows(self, feature: int) -> slice:
        return slice(self.bounds[feature], self.bounds[feature + 1])

    def by_row(self, by_feature: NDArray[Any], fill: float) -> NDArray[Any]:
        """Each feature's value on all its rows, and `fill` on those that belong to none."""
        head = np.full(FIRST_LINK, fill, by_feature.dtype)
        return np.append(head, np.repeat(by_feature, self.sizes))


class BlockLayout:
    """The rows that a block has below its links, of which there are `height`."""

    def __init__(self, height: int, outputs: int) -> None:
        self.height = height + 2 * outputs
        self.links = slice(0, height)
        self.outgoing = slice(height, height + outputs)
        self.output_biases = slice(height + outputs, self.height)

    def padded(self, by_link: NDArray[Any], fill: float) -> NDArray[Any]:
        """A value for each of the block's rows."""
        return np.append(by_link, np.full(self.height - len(by_link), fill, by_link.dtype))


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def output_rows(block_height: int, outputs: int) -> tuple[int, int]:
    """Where a block's outgoing weights begin, and its output biases. Kernels can call it."""
    return block_height - 2 * outputs, block_height - outputs
