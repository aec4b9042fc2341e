"""Merging and deleting in their general form: keep the nodes that the outputs need, and regress."""

from dataclasses import replace

import numpy as np

from keynodes.encoding.encoder import Inputs
from keynodes.network.network import Network
from keynodes.training.committee import Committee
from keynodes.training.examples import Examples
from keynodes.training.problem import Problem
from keynodes.training.run import Run

_MOST_ROWS, _JUDGING_ROWS = 4_000, 600
_QUICK = 2_000  # nodes, among which choosing takes under a second
_CHEAP = 600  # nodes: beyond these the allowance grows, so that one row stays cheap to predict
_MOST_NODES, _LAST_SLACK = 1_280, 10  # that many are taken even at this many times the allowance
_RIDGE = 2e-5  # of a node's size: without it, near copies get huge weights that cancel
_BATCH = 32  # nodes chosen at a time, at least
_MIXED = 0.15  # the share of a synthetic row's columns that come from a second row
# What dropping nodes may add to the mean row error, as a share of it.
_MAIN_LOSS, _OTHER_LOSS = 0.003, 0.02
_LEAST_LEARNED = 0.1


def serve(committee: Committee, problem: Problem, run: Run, is_main: bool) -> Network:
    """The committee as one network. A main variant keeps more of its nodes."""
    run.check()
    network, held_out = committee.network(), committee.held_out
    algorithm = committee.members[0].spec.recipe.algorithm
    is_too_slow = run.is_out_of_time and network.hidden_nodes > _QUICK
    if algorithm.hidden_nodes or not algorithm.select_nodes or is_too_slow:
        return network
    error = float(problem.targets.row_errors(held_out.raw, held_out.rows).mean())
    # On a noisy table, a small share of the error is a large share of what was learned.
    learned = 1 - error / max(problem.targets.constant_error(held_out.rows), 1e-30)
    allowed = error * (_MAIN_LOSS * max(learned, _LEAST_LEARNED) if is_main else _OTHER_LOSS)
    return select_nodes(network, problem.examples(committee.columns), allowed, run.random(), error)


def select_nodes(
    network: Network,
    examples: Examples,
    allowed: float,
    random: np.random.Generator,
    error: float = 1.0,
) -> Network:
    """The fewest nodes that add at most `allowed` to the mean row error, which is `error`."""
    network = network.take_nodes(np.flatnonzero(network.outgoing.any(axis=0)))
    count, targets = network.hidden_nodes, examples.targets
    if count == 0:
        return network
    inputs = _probes(examples, min(_MOST_ROWS, 4 * count) + _JUDGING_ROWS, random)
    values, raw = network.node_values(inputs), network.forward(inputs)
    answers, judged, fitted = (
        targets.loss.inverse_link(raw),
        slice(_JUDGING_ROWS),
        slice(_JUDGING_ROWS, None),
    )
    weights = np.sqrt(targets.loss.curvature(answers))
    means = weights[fitted] ** 2 @ values[fitted] / (weights[fitted] ** 2).sum()
    values -= means
    # In single precision, the products of many near copies are not those of any real vectors.
    design, probes = values[fitted] * weights[fitted, None].astype(float), values[judged]
    trial = raw[judged] - probes @ network.outgoing.T

    # Forward selection on a growing Cholesky factor: only the chosen nodes' products are needed.
    sizes = np.einsum("rn,rn->n", design, design)
    ridge = _RIDGE * (sizes + 0.1 * sizes.mean()) + 1e-20
    left, pulls = sizes + ridge, design.T @ (design @ network.outgoing.T)
    most = min(int(0.8 * count), _MOST_NODES)
    factor, loads = np.zeros((most, count)), np.zeros((most, targets.size))
    basis = np.zeros((most, len(probes)))  # the judged rows' values of the orthogonalised nodes
    chosen: list[int] = []
    is_enough = False
    while len(chosen) < most and not is_enough:
        start, gains = len(chosen), (pulls**2).sum(axis=1) / np.maximum(left, ridge)
        gains[chosen] = -1
        size = min(max(_BATCH, start // 8), most - start)
        candidates = np.argsort(-gains)[: min(2 * size, count - start)]
        before = factor[:start, candidates].T
        products = design[:, candidates].T @ design - before @ factor[:start]
        rests = probes[:, candidates].T - before @ basis[:start]
        for k in range(start, start + size):
            own = (pulls[candidates] ** 2).sum(axis=1) / np.maximum(left, ridge)[candidates]
            best = int(np.where(np.isin(candidates, chosen[start:]), -1, own).argmax())
            node = int(candidates[best])
            pivot, overlaps = np.sqrt(max(left[node], ridge[node])), factor[start:k, node]
            factor[k] = (products[best] - overlaps @ factor[start:k]) / pivot
            basis[k] = (rests[best] - overlaps @ basis[start:k]) / pivot
            factor[k, chosen] = 0
            factor[k, node], loads[k] = pivot, pulls[node] / pivot
            left -= factor[k] ** 2
            pulls -= factor[k][:, None] * loads[k]
            chosen.append(node)
        done = slice(start, len(chosen))
        trial += (basis[done].T @ loads[done]).astype(np.float32)
        excess = targets.loss.excess_errors(trial, answers[judged], error).mean()
        slack = _LAST_SLACK if len(chosen) == _MOST_NODES else max(1, (len(chosen) / _CHEAP) ** 2)
        is_enough = bool(excess <= slack * allowed)
    if not is_enough:
        return network
    kept = np.array(chosen)
    outgoing = np.linalg.solve(np.triu(factor[: len(kept), kept]), loads[: len(kept)])
    smaller = replace(
        network.take_nodes(kept), outgoing=np.ascontiguousarray(outgoing.T, np.float32)
    )
    return smaller.with_biases_added(network.outgoing @ means - smaller.outgoing @ means[kept])


def _probes(examples: Examples, count: int, random: np.random.Generator) -> Inputs:
    """Training rows, and synthetic rows around them where those run out or are all too easy."""
    encoder, inputs, rows = examples.encoder, examples.inputs, len(examples.y)
    own = inputs.take(np.resize(random.choice(rows, min(rows, count), replace=False), count))
    if rows >= count and not examples.targets.classes:
        return own
    other = inputs.take(random.integers(rows, size=count))
    mixed = (random.random((count, len(encoder.columns)), np.float32) < _MIXED)[
        :, encoder.feature_owners
    ]
    plain, numbers = encoder.plain_count, len(encoder.numbers)
    masks = mixed[:, :plain], mixed[:, plain:], mixed[:, plain:numbers], mixed[:, :numbers]
    return Inputs(*map(np.where, masks, other, own, strict=True))
