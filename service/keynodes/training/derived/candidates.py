"""Proposes derived inputs: those along which a model's residuals still differ."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from keynodes.arrays import Doubles, Floats, Slots
from keynodes.encoding.derivations import CODES, DerivedInput, Formula, Operation
from keynodes.encoding.target_encoding import shrunken_means
from keynodes.kernels.cells import BIN_CELLS, bin_by_rank, chi_squared_score
from keynodes.training.run import Run

_MOST_WORK = 60_000_000  # candidates × rows, of each kind
_CANDIDATES_A_ROW = 2  # a small table cannot tell more apart
_FEW_VALUES = 32  # a number with no more can be half of a pair of categories
_ALIKE = 20  # times: a difference of numbers whose spreads are further apart is just one of them
_MOST_OUTPUTS = 3
_WILDEST = 4.0  # deviations of a residual
_EDGE_ROWS = 255
_SHORTLIST = 60
_SMALL_CELL = 10  # rows
_AT_ONCE = 200  # candidates that a thread takes
_MAIN_EFFECT = 2.0  # the score from which a column's own effect is taken out of the residuals

Cells = tuple[Slots, int]  # each row's cell, and how many cells there are


class Candidates:
    """The derived inputs that these columns allow, up to a bound on the work of scoring them."""

    def __init__(self, columns: Mapping[str, Doubles], kinds: Mapping[str, str], run: Run) -> None:
        """`columns` has the most promising first, and its rows in shuffled order."""
        self._columns, self._run = columns, run
        self._levels = {name: _distinct(values) for name, values in columns.items()}
        sizes, rows = {name: size for name, (_, size) in self._levels.items()}, _rows(columns)
        most = min(_MOST_WORK // rows, _CANDIDATES_A_ROW * rows)

        def pairs(names: Sequence[str], count: int) -> list[tuple[str, str]]:
            """Of the first few names, each pair in the table's order."""
            first = set(names[: math.isqrt(2 * count)])
            return list(combinations([name for name in kinds if name in first], 2))

        numbers = [name for name in columns if kinds[name] == "number" and sizes[name] > 2]
        dates = [name for name in columns if kinds[name] == "datetime"]
        discrete = [n for n in columns if kinds[n] == "category" or sizes[n] <= _FEW_VALUES]
        operations: tuple[Operation, ...] = "difference", "ratio", "product"
        spreads = {name: _spread(columns[name]) for name in numbers}
        self.arithmetic = [
            DerivedInput(operation, a, b)
            for a, b in pairs(numbers, most // 3)
            for operation in operations
            if operation != "difference" or 1 / _ALIKE < spreads[a] / spreads[b] < _ALIKE
        ]
        self.arithmetic += [DerivedInput("difference", b, a) for a, b in pairs(dates, most // 3)]
        self.pairs = [DerivedInput("category", *pair) for pair in pairs(discrete, most // 2)]
        repeating = [name for name in numbers if _FEW_VALUES < sizes[name] < rows / 2]
        self.numbers = [DerivedInput("category", name, name) for name in repeating]
        self._singles = [
            self._levels[name] if name in discrete else _binned(values)
            for name, values in columns.items()
        ]

    def interactions(self, residuals: Doubles, passes: int) -> Floats:
        """`[outputs, rows]`: the residuals' main directions, less each column's own effect."""
        centred = residuals - residuals.mean(axis=0)
        sizes, axes = np.linalg.eigh(centred.T @ centred)
        main = axes[:, sizes > 1e-6 * sizes.max()][:, -_MOST_OUTPUTS:]
        left = _standardised(_standardised((centred @ main).T).clip(-_WILDEST, _WILDEST))
        for _ in range(passes):
            for cells in self._singles:
                if _score(cells, left) > _MAIN_EFFECT:
                    _subtract_means(cells, left)
        return _standardised(left)

    def propose(
        self, candidates: Sequence[DerivedInput], residuals: Floats, count: int, leeway: float
    ) -> list[DerivedInput]:
        """The best, then each time the best on what those before leave.

        A score must come within `leeway` of the highest that chance gives among so many.
        """

        def scores(start: int) -> list[float]:
            self._run.check()
            some = candidates[start : start + _AT_ONCE]
            return [_score(self._cells(one), residuals) for one in some]

        if count < 1:
            return []
        least = math.sqrt(2 * math.log(len(candidates) + 1)) - leeway
        parts = self._run.map(scores, range(0, len(candidates), _AT_ONCE))
        first = np.array([score for part in parts for score in part])
        best = np.argsort(-first, kind="stable")[: min(_SHORTLIST, (first > least).sum())]
        shortlist = {candidates[at]: self._cells(candidates[at]) for at in best}
        chosen, left = [], residuals.copy()
        for _ in range(min(count, len(shortlist))):
            now = {one: _score(cells, left) for one, cells in shortlist.items()}
            if now[winner := max(now, key=now.__getitem__)] < least:
                break
            _subtract_means(cells := shortlist.pop(winner), left)
            # Small cells' means also take noise away, which drags the others' scores below chance.
            least = least if len(np.unique(cells[0])) * _SMALL_CELL < len(cells[0]) else -math.inf
            chosen.append(winner)
        return chosen

    def _cells(self, candidate: DerivedInput) -> Cells:
        operation, first, second = candidate
        if operation != "category":
            formula = Formula(CODES[operation])
            return _binned(formula.apply(self._columns[first], self._columns[second]))
        (ones, size), (others, other_size) = self._levels[first], self._levels[second]
        if first == second:
            return ones, size
        if size * other_size < 4 * len(ones):
            return ones * np.int32(other_size) + others, size * other_size
        return _distinct(ones * float(other_size) + others)


def compile_screening() -> None:
    values = Formula(CODES["ratio"]).apply(np.ones(2), np.ones(2))
    _score(_binned(values), np.ones((1, 2), np.float32))


def _rows(columns: Mapping[str, Doubles]) -> int:
    return len(next(iter(columns.values())))


def _spread(values: Doubles) -> float:
    known = np.sort(values[~np.isnan(values)])
    tail = len(known) // 20
    return float(known[-1 - tail] - known[tail] or known[-1] - known[0])


def _distinct(values: Doubles) -> Cells:
    distinct, cells = np.unique(values, return_inverse=True)
    return cells.astype(np.int32), len(distinct)


def _binned(values: Doubles) -> Cells:
    cells = np.empty(len(values), np.int32)
    bin_by_rank(values, np.sort(values[:_EDGE_ROWS]), cells)
    return cells, BIN_CELLS


def _score(cells: Cells, residuals: Floats) -> float:
    return chi_squared_score(cells[0], residuals, np.empty((cells[1], 3), np.float32))


def _subtract_means(cells: Cells, residuals: Floats) -> None:
    for residual in residuals:
        residual -= shrunken_means(cells[0], residual.astype(float), cells[1])[cells[0]]


def _standardised(residuals: Doubles | Floats) -> Floats:
    centred = residuals - residuals.mean(axis=1, keepdims=True)
    return np.ascontiguousarray(centred / (centred.std(axis=1, keepdims=True) + 1e-30), np.float32)
