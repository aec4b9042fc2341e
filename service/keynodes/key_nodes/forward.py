"""Forward selection by linear regression, for small sets among near copies."""

from collections.abc import Collection

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.key_nodes.elimination import Purchases
from keynodes.key_nodes.redundancy import Redundancy
from keynodes.options import KeyNodeOptions
from keynodes.training.problem import Problem

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 1_000_000, 500, 5_000
_NOTHING_LEFT = 1e-10  # of a column's variance: what remains of it is rounding


class ForwardSearch:
    def __init__(
        self, problem: Problem, redundancy: Redundancy, options: KeyNodeOptions, rows: Indices
    ) -> None:
        self._columns, self._options = problem.encoder.columns, options
        most = np.clip(_MOST_CELLS // len(self._columns), _FEWEST_ROWS, _MOST_ROWS)
        rows = rows[:most]
        weights = problem.targets.weights(rows)
        roots = np.sqrt(np.ones(len(rows)) if weights is None else weights + 1e-30)

        def centred(values: Doubles) -> Doubles:
            return np.asarray((values - np.average(values, 1, roots**2)[:, None]) * roots)

        self._x = centred(redundancy.summaries(self._columns)[:, rows].astype(float))
        self._y = centred(np.nan_to_num(problem.y[rows].T).astype(float))

    def order(self, count: int) -> list[str]:
        """The pinned inputs, then each time the one that explains most for its cost."""
        x, purchases = self._x, Purchases(self._columns, self._options, self._options.keep)
        costs, least_cost = purchases.costs.copy(), purchases.shares.min()
        lengths, pulls = np.einsum("cr,cr->c", x, x), x @ self._y.T
        is_open, smallest = np.ones(len(x), bool), _NOTHING_LEFT * lengths + 1e-300
        basis, order = np.zeros((count, x.shape[1])), []
        for turn in range(count):
            gains = np.einsum("co,co->c", pulls, pulls) / np.maximum(lengths, smallest)
            worth = gains * (lengths > smallest) / np.maximum(costs[purchases.of], least_cost)
            best = int(np.where(is_open, np.where(purchases.is_pinned, np.inf, worth), -1).argmax())
            order.append(self._columns[best])
            is_open[best], costs[purchases.of[best]] = False, 0
            if lengths[best] > smallest[best]:
                left = x[best] - basis @ x[best] @ basis
                basis[turn] = left / np.linalg.norm(left)
                along = x @ basis[turn]
                lengths, pulls = lengths - along**2, pulls - np.outer(along, self._y @ basis[turn])
        return order

    def unexplained(self, columns: Collection[str]) -> float:
        """The sum of squares that a regression on these leaves."""
        x = self._x[[name in columns for name in self._columns]].T
        return float(((self._y.T - x @ np.linalg.lstsq(x, self._y.T)[0]) ** 2).sum())
