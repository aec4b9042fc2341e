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
_BATCH = 32  # nodes chosen at a time
_MIXED = 0.15  # the share of a synthetic row's columns that come from a second row
# What dropping nodes may add to the mean row error, as a share of it.
_MAIN_LOSS, _OTHER_LOSS = 0.002, 0.02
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
    design, probes = values[fitted] * weights[fitted, None], values[judged]
    hidden = probes @ network.outgoing.T

    # Forward selection on a growing Cholesky factor: only the chosen nodes' products are needed.
    sizes = np.einsum("rn,rn->n", design, design).astype(float)
    left, pulls = sizes.copy(), (design.T @ (design @ network.outgoing.T)).astype(float)
    factor, loads = np.zeros((count, count)), np.zeros((count, targets.size))
    chosen: list[int] = []
    while len(chosen) < 0.8 * count:
        gains = np.where(left > 1e-4 * sizes, (pulls**2).sum(axis=1) / np.maximum(left, 1e-30), 0)
        candidates = np.argsort(-gains)[: min(3 * _BATCH // 2, np.count_nonzero(gains))]
        start = len(chosen)
        products = design[:, candidates].T @ design - factor[:start, candidates].T @ factor[:start]
        for k in range(start, min(start + _BATCH, start + len(candidates))):
            own = (pulls[candidates] ** 2).sum(axis=1) / np.maximum(left[candidates], 1e-30)
            best = int(np.where(left[candidates] > 1e-4 * sizes[candidates], own, 0).argmax())
            node = int(candidates[best])
            if left[node] <= 1e-4 * sizes[node]:
                break
            pivot = np.sqrt(left[node])
            factor[k] = (products[best] - factor[start:k, node] @ factor[start:k]) / pivot
            loads[k] = pulls[node] / pivot
            left -= factor[k] ** 2
            pulls -= factor[k][:, None] * loads[k]
            left[node] = 0
            chosen.append(node)
        if len(chosen) == start:
            break
        kept = np.array(chosen)
        outgoing = np.linalg.solve(np.triu(factor[: len(kept), kept]), loads[: len(kept)]).astype(
            np.float32
        )
        trial = raw[judged] + (probes[:, kept] @ outgoing - hidden)
        if targets.loss.excess_errors(trial, answers[judged], error).mean() <= allowed:
            smaller = replace(network.take_nodes(kept), outgoing=outgoing.T.copy())
            return smaller.with_biases_added(network.outgoing @ means - means[kept] @ outgoing)
    return network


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
    return Inputs(*map(np.where, masks, other, own))
