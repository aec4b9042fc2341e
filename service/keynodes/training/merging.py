"""Merges hidden nodes whose outputs correlate, and deletes those whose outputs hardly vary."""

from dataclasses import replace

import numpy as np

from keynodes.arrays import Floats
from keynodes.network.network import Network
from keynodes.options.algorithm import Algorithm
from keynodes.training.examples import Examples
from keynodes.training.folds import Fold
from keynodes.training.run import Log
from keynodes.transfer import function_codes

TOLERANCE = 0.005  # of the squared validation error: what a smaller network may cost
_MOST_ROWS = 2_000
_UNBOUNDED = function_codes(["piecewise_linear", "identity"], 2)


def prune(
    network: Network, raw: Floats, examples: Examples, fold: Fold, algorithm: Algorithm, log: Log
) -> Network:
    """`raw` is what the outputs now receive on the stopping rows. Each change is tried on them."""
    values = network.node_values(examples.inputs.take(fold.training[:_MOST_ROWS])).astype(float)
    means, variances = values.mean(axis=0), values.var(axis=0)
    effects = variances * (network.outgoing.astype(float) ** 2).sum(axis=0)  # on the outputs
    # An unbounded node can be made any size, if its outgoing weights make up for it.
    dispersions = np.where(np.isin(network.functions, _UNBOUNDED), effects, variances)
    is_lively = dispersions >= algorithm.minimum_dispersion
    weakest_first = np.argsort(effects, kind="stable").tolist()
    pruning = _Pruning(network, raw, examples, fold, log)

    for node in weakest_first if algorithm.delete_nodes else []:
        if min(dispersions[node], effects[node]) < algorithm.minimum_dispersion:
            pruning.fold(node, node, 0.0, means[node])
    if deleted := network.hidden_nodes - pruning.count:
        log.event(
            "delete",
            f"Deleted {deleted} of {network.hidden_nodes} nodes, whose dispersion, or effect on "
            f"the outputs, was under {algorithm.minimum_dispersion:g}.",
        )

    if algorithm.merge_nodes:
        scaled = (values - means) / np.sqrt(np.maximum(variances, 1e-30) * len(values))
        correlations = scaled.T @ scaled
        np.fill_diagonal(correlations, 0)
        for node in (node for node in weakest_first if is_lively[node] and pruning.is_kept[node]):
            own = correlations[node] * (is_lively & pruning.is_kept)
            partner = int(np.abs(own).argmax())
            if abs(own[partner]) >= algorithm.merge_correlation - 1e-9:
                slope = own[partner] * np.sqrt(variances[node] / variances[partner])
                pruning.fold(node, partner, slope, means[node] - slope * means[partner])
    if merged := network.hidden_nodes - deleted - pruning.count:
        log.event(
            "merge",
            f"Merged {merged} of {network.hidden_nodes - deleted} nodes into others that they "
            f"followed with |r| ≥ {algorithm.merge_correlation:g}.",
        )
    if pruning.undone:
        log.event(
            "rollback",
            f"Undid {pruning.undone} of the merges and deletions, which hurt validation.",
        )
    return pruning.network()


class _Pruning:
    def __init__(
        self, network: Network, raw: Floats, examples: Examples, fold: Fold, log: Log
    ) -> None:
        self._start, self._raw, self._run = network, raw, log.run
        self._targets, self._rows = examples.targets, fold.stopping
        self._values = network.node_values(examples.inputs.take(fold.stopping))
        self._outgoing = network.outgoing.copy()
        self._biases = np.zeros(len(self._outgoing), np.float32)
        self._allowed = self._error(raw) * (1 + TOLERANCE) + 1e-12
        self.is_kept = np.ones(network.hidden_nodes, bool)
        self.count, self.undone = network.hidden_nodes, 0

    def fold(self, node: int, partner: int, slope: float, intercept: float) -> None:
        """Put `slope` × the partner's value + `intercept` in a node's place, unless that hurts."""
        self._run.check()
        if self.count == 1:
            return
        outgoing, values = self._outgoing[:, node].copy(), self._values
        change = float(slope) * values[:, partner] + float(intercept) - values[:, node]
        raw = self._raw + change[:, None] * outgoing
        if not self._error(raw) <= self._allowed:
            self.undone += 1
            return
        self._raw, self.is_kept[node], self.count = raw, False, self.count - 1
        self._outgoing[:, partner] += slope * outgoing
        self._biases += intercept * outgoing

    def network(self) -> Network:
        if self.is_kept.all():
            return self._start
        whole = replace(self._start, outgoing=self._outgoing).with_biases_added(self._biases)
        return whole.take_nodes(np.flatnonzero(self.is_kept))

    def _error(self, raw: Floats) -> float:
        return float(self._targets.row_errors(raw, self._rows).mean())
