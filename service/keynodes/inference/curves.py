"""Response curves: the average prediction as one input moves and the others stay as they are."""

import numpy as np

from keynodes.arrays import Doubles
from keynodes.encoding.features import DAY
from keynodes.inference.variant_predictor import VariantPredictor
from keynodes.results.description import Label
from keynodes.results.evaluation import ResponseCurve, ResponseCurves

_MOST_CURVES, _MOST_POINTS = 100, 32
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 128, 8, 50_000_000


def response_curves(served: VariantPredictor, outputs: list[Label]) -> ResponseCurves:
    names, curves = served.encoder.columns, []
    drawn = sorted(range(len(names)), key=lambda i: -served.importance[names[i]])[:_MOST_CURVES]
    affordable = _MOST_CELLS // (len(drawn) * _MOST_POINTS * (len(names) + len(outputs)))
    rows = served.reference[:, : min(max(affordable, _FEWEST_ROWS), _MOST_ROWS)]
    for column in drawn:
        rule, grid = served.rules[column], _grid(served, column)
        moved = np.tile(rows, len(grid))
        moved[column] = grid.repeat(rows.shape[1])
        responses = served.plain(moved).reshape(len(grid), rows.shape[1], -1).mean(axis=1)
        values: list[Label] = grid.tolist()
        if rule.kind == "category":
            values = [rule.levels[int(code)] for code in grid]
        elif rule.kind == "datetime":
            values = [rule.write_time(seconds) for seconds in grid]
        lines = responses.T.tolist()
        curves.append(
            ResponseCurve(input=rule.name, type=rule.kind, values=values, responses=lines)
        )
    return ResponseCurves(variant=served.variant, outputs=outputs, curves=curves)


def _grid(served: VariantPredictor, column: int) -> Doubles:
    """The commonest levels; or all of a few values; or quantiles and even steps together."""
    rule, described = served.rules[column], served.training_range.inputs[column]
    if rule.kind == "category":
        feature = next(one for one in served.encoder.levels if one.column == rule.name)
        ranks = np.array(feature.indicators[2:])
        met = np.flatnonzero(ranks >= 0)  # rare levels may share a rank
        return np.sort(met[np.argsort(ranks[met], kind="stable")][:_MOST_POINTS]).astype(float)
    cells, ends = served.reference[column], (described.minimum or 0, described.maximum or 0)
    seen = np.sort(np.append(cells[~np.isnan(cells)], ends))
    if len(distinct := np.unique(seen)) <= _MOST_POINTS:
        return distinct
    shares = np.linspace(0, 1, _MOST_POINTS // 2)
    grid = np.append(np.quantile(seen, shares), np.interp(shares, (0, 1), ends))
    unit = DAY if rule.date_only else 1
    if rule.kind == "datetime" or not (seen % 1).any():
        grid = ends[0] + np.floor((grid - ends[0]) / unit) * unit
    return np.unique(grid)
