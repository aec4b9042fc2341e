"""The walks from reference rows to an asked row, on which explanations rest."""

from keynodes.arrays import Floats, Indices, Slots
from keynodes.kernels.compiling import kernel
from keynodes.kernels.forward import Workspace, add_outgoing
from keynodes.kernels.lanes import load, store
from keynodes.kernels.transfer import transfer


@kernel
def walk(
    weights: Floats,
    functions: Floats,
    links: Floats,
    starts: Floats,
    theirs: Floats,
    own: Floats,
    term_starts: Indices,
    read: Slots,
    amounts: Floats,
    orders: Slots,
    sums: Floats,
    work: Workspace,
    out: Floats,
) -> None:
    """Walk from reference rows to each asked row, changing one column a step.

    `theirs` and `own` are `[rows, columns, nodes]`: what each column sends to each node. Two walks
    begin at each of `starts`, `[blocks, walks, LANES]`. `orders` is `[steps, walks]`, and `out`
    gets the outputs before and after every step, `[rows, steps + 1, walks, outputs]`.

    A column's step also adds `amounts[row, walk, term]` of the row `read[row, walk, term]` of
    `links`, for each term from `term_starts[column]` to `term_starts[column + 1]`.
    """
    blocks, (steps, walks) = len(weights), orders.shape
    for row in range(len(out)):
        for at in range(blocks * walks):
            store(sums, at, load(starts, at))
        for step in range(steps + 1):
            for b in range(blocks):
                for w in range(walks if step else 0):
                    column = orders[step - 1, w]
                    change = load(own, (row * steps + column) * blocks + b)
                    change -= load(theirs, (w // 2 * steps + column) * blocks + b)
                    for term in range(term_starts[column], term_starts[column + 1]):
                        link = load(links, read[row, w, term] * blocks + b)
                        change += amounts[row, w, term] * link
                    store(sums, b * walks + w, load(sums, b * walks + w) + change)
                transfer(functions[b], sums[b], walks, work.values[b], work.slopes[b])
            for o in range(out.shape[3]):
                for w in range(walks):
                    work.outputs[o, w] = 0
            add_outgoing(weights, work.values, walks, work.outputs)
            for w in range(walks):
                for o in range(out.shape[3]):
                    out[row, step, w, o] = work.outputs[o, w]
