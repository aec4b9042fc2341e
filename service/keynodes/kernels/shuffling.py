"""The outputs with each input column shuffled in turn, without summing the other links again."""

import numpy as np

from keynodes.arrays import Floats, Indices, Slots
from keynodes.kernels.compiling import kernel
from keynodes.kernels.forward import CHUNK, Workspace, add_outgoing, sum_links
from keynodes.kernels.lanes import load, store
from keynodes.kernels.transfer import transfer


@kernel
def shuffle_columns(
    weights: Floats,
    functions: Floats,
    direct: Floats,
    plain: Floats,
    slots: Slots,
    shares: Floats,
    starts: Indices,
    read: Slots,
    amounts: Floats,
    work: Workspace,
    unshuffled: Floats,
    out: Floats,
) -> None:
    """Set `out[column]` to the hidden part with that column shuffled, plus `direct`'s change.

    Shuffling a column adds `amounts[term, row]` of the weight row `read[term, row]` to a data
    row's sums, for each term from `starts[column]` to `starts[column + 1]`.
    """
    for start in range(0, len(slots), CHUNK):
        stop = min(start + CHUNK, len(slots))
        count = stop - start
        for b in range(len(weights)):
            rows = slice(start, stop)
            sum_links(weights[b], plain[rows], slots[rows], shares[rows], unshuffled[b])
        for column in range(len(out)):
            for b in range(len(weights)):
                block, before = weights[b], unshuffled[b]
                for row in range(count):
                    sums, at = load(before, row), np.uintp(start + row)
                    for term in range(np.uintp(starts[column]), np.uintp(starts[column + 1])):
                        sums += amounts[term, at] * load(block, read[term, at])
                    store(work.sums, row, sums)
                transfer(functions[b], work.sums, count, work.values[b], work.slopes[b])
            for o in range(len(work.outputs)):
                for row in range(CHUNK):
                    work.outputs[o, row] = 0
            add_outgoing(weights, work.values, count, work.outputs)
            for o in range(len(work.outputs)):
                for row in range(count):
                    value, at = work.outputs[o, row], np.uintp(start + row)
                    for term in range(np.uintp(starts[column]), np.uintp(starts[column + 1])):
                        value += amounts[term, at] * direct[o, np.uintp(read[term, at])]
                    out[column, at, o] = value
