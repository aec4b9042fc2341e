"""The walks from reference rows to an asked row, on which explanations rest."""

from keynodes.arrays import Doubles, Floats, Indices, Slots
from keynodes.kernels.compiling import kernel
from keynodes.kernels.lanes import fill, load, store, total
from keynodes.kernels.transfer import value_and_slope


@kernel
def walk(
    functions: Slots,
    outgoing: Floats,
    links: Floats,
    starts: Floats,
    theirs: Floats,
    own: Floats,
    pair_starts: Indices,
    pairs: Indices,
    leads: Indices,
    read: Slots,
    amounts: Floats,
    orders: Slots,
    values: Floats,
    out: Floats,
) -> None:
    """Walk from reference rows to each asked row, changing one column a step.

    Each block of nodes has one of `functions`. `theirs` and `own` are `[rows, columns, nodes]`:
    what each column sends to each node. Two walks leave each reference row, with the sums in
    `starts`, `[walks, nodes]`. `orders` is `[walks, steps]`, and `out` gets the outputs before and
    after every step, `[rows, walks, steps + 1, outputs]`. `values` is `[steps + 2, nodes]` of
    scratch space.

    A column's step also changes `pairs[pair_starts[column]:pair_starts[column + 1]]`. A pair has
    three states: as in the walk's reference row, with only the column `leads[walk, pair]` changed,
    and as in the asked row. `read` and `amounts` are `[states, pairs, terms]`: the rows of `links`
    that a state adds, and how much of each. They list the walks, the rows, then each row's walks.
    """
    blocks, (walks, steps) = len(functions), orders.shape
    sums = (steps + 1) * blocks  # the last row of `values`
    for row in range(len(out)):
        for w in range(walks):
            # A walk's start is the same for every row. A row's walks end together too, but only up
            # to rounding, which would give an effect to a column that changes nothing.
            first, order = 1 if row else 0, orders[w]
            halfway = walks + len(out) + row * walks + w
            for b in range(blocks):
                store(values, sums + b, load(starts, w * blocks + b))
                if not first:
                    store(values, b, value_and_slope(functions[b], load(values, sums + b))[0])
            for step in range(steps):
                column = order[step]
                for place in range(pair_starts[column], pair_starts[column + 1]):
                    pair = pairs[place]
                    old, new = (w, halfway) if leads[w, pair] == column else (halfway, walks + row)
                    for t in range(read.shape[2]):
                        gain, gained = amounts[new, pair, t], read[new, pair, t] * blocks
                        loss, lost = amounts[old, pair, t], read[old, pair, t] * blocks
                        if gain == loss and gained == lost:
                            continue
                        for b in range(blocks):
                            change = gain * load(links, gained + b) - loss * load(links, lost + b)
                            store(values, sums + b, load(values, sums + b) + change)
                ours, other = (row * steps + column) * blocks, (w // 2 * steps + column) * blocks
                for b in range(blocks):
                    change = load(own, ours + b) - load(theirs, other + b)
                    z = load(values, sums + b) + change
                    store(values, sums + b, z)
                    store(values, (step + 1) * blocks + b, value_and_slope(functions[b], z)[0])
            for o in range(len(outgoing)):
                out[row, w, 0, o] = out[0, w, 0, o]
                for step in range(first, steps + 1):
                    arriving = fill(0.0)
                    for b in range(blocks):
                        arriving += load(outgoing, o * blocks + b) * load(values, step * blocks + b)
                    out[row, w, step, o] = total(arriving)


@kernel
def credit_steps(path: Doubles, orders: Slots, targets: Indices, effects: Doubles) -> None:
    """Add each step's change in the answers to the column that it changed, as a mean over walks.

    `path` is `[rows, walks, steps + 1, answers]`, and `effects` is `[rows, columns, targets]`.
    `targets` is `[rows, targets]`: which of the answers are explained.
    """
    walks, steps = orders.shape
    share = 1 / walks
    for row in range(len(path)):
        for t in range(targets.shape[1]):
            at = targets[row, t]
            for w in range(walks):
                for step in range(steps):
                    change = path[row, w, step + 1, at] - path[row, w, step, at]
                    effects[row, orders[w, step], t] += share * change
