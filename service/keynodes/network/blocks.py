"""Packs hidden nodes into the blocks that the kernels take. See `kernels/layout.py`."""

import threading

import numpy as np

from keynodes.arrays import Floats, Slots, aligned_zeros
from keynodes.kernels.forward import CHUNK, Workspace
from keynodes.kernels.lanes import LANES
from keynodes.kernels.layout import BlockLayout, output_rows

_scratch = threading.local()


def to_blocks(links: Floats, outgoing: Floats) -> Floats:
    nodes, layout = links.shape[1], BlockLayout(len(links), len(outgoing))
    blocks = aligned_zeros(-(-nodes // LANES), layout.height, LANES)
    for b, block in enumerate(blocks):
        part = slice(b * LANES, (b + 1) * LANES)
        width = min(LANES, nodes - b * LANES)
        block[layout.links, :width] = links[:, part]
        block[layout.outgoing, :width] = outgoing[:, part]
    return blocks


def from_blocks(blocks: Floats, nodes: int, outputs: int) -> tuple[Floats, Floats, Floats]:
    """The links, the outgoing weights and the output biases."""
    columns = blocks.transpose(1, 0, 2).copy().reshape(blocks.shape[1], -1)[:, :nodes]
    outgoing, biases = output_rows(len(columns), outputs)
    return columns[:outgoing], columns[outgoing:biases], columns[biases:, 0]


def function_blocks(functions: Slots) -> Floats:
    codes = np.full((-(-len(functions) // LANES), LANES), -1, np.float32)
    codes.ravel()[: len(functions)] = functions
    return codes


def workspace(blocks: int, outputs: int) -> Workspace:
    """This thread's scratch space, valid until it asks again."""
    work: Workspace | None = getattr(_scratch, "work", None)
    if work is None or len(work.values) < blocks:
        values, slopes = aligned_zeros(2, blocks, CHUNK, LANES)
        work = Workspace(aligned_zeros(CHUNK, LANES), values, slopes, aligned_zeros(outputs, CHUNK))
    elif len(work.outputs) != outputs:
        work = work._replace(outputs=aligned_zeros(outputs, CHUNK))
    _scratch.work = work
    return work
