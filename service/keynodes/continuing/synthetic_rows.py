"""Rows to rehearse on where the real ones are gone: like them, and labelled by their model."""

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.inference.fitted import FittedTable
from keynodes.inference.predictor import predict_once
from keynodes.inference.reference import centres_and_scales, standardise
from keynodes.tables import Column, Rule, Table

_NEIGHBOURS = 8
_STEP = 0.5  # of the difference between two neighbours
_FEW_VALUES = 12  # a number with no more takes no values between them
_ANY_LEVEL = 0.05  # the share of the cells that go through all the levels, rare ones too


def synthetic_rows(model: FittedTable, count: int, random: np.random.Generator) -> Table:
    inputs = _columns(model.rules, _inputs(model, count, random))
    if (rule := model.exposure_rule) and (exposure := model.description.exposure):
        inputs += _columns([rule], np.full((1, count), exposure.typical, float))
    answer = predict_once(model, Table(count, inputs))
    if (chances := answer.probabilities) is None:
        targets = np.reshape(answer.predictions, (count, -1)).T.astype(float)
    else:  # drawn, since always the likeliest class would teach a false certainty
        drawn = (chances.cumsum(axis=1)[:, :-1] < random.random((count, 1))).sum(axis=1)
        for absent in np.setdiff1d(range(chances.shape[1]), drawn):
            is_spare = np.bincount(drawn)[drawn] > 1
            drawn[np.argmax(chances[:, absent] * is_spare)] = absent
        targets = drawn[None].astype(float)
    return Table(count, inputs + _columns(model.target_rules, targets))


def _inputs(model: FittedTable, count: int, random: np.random.Generator) -> Doubles:
    """Each is a reference row, moved by the difference between two of its neighbours."""
    reference = model.reference_rows
    anchors = np.arange(count) % reference.shape[1]
    first, second = _neighbours(model)[anchors, random.integers(_NEIGHBOURS, size=(2, count))]
    values = np.empty((len(reference), count))
    for row, known, described in zip(values, reference, model.description.inputs, strict=True):
        if described.levels is None and len(np.unique(known)) > _FEW_VALUES:
            moved = known[anchors] + _STEP * np.nan_to_num(known[first] - known[second])
            row[:] = moved.clip(described.minimum, described.maximum)
            continue
        row[:] = known[np.where(random.random(count) < _STEP, first, anchors)]
        if described.levels:
            cells = random.choice(count, int(_ANY_LEVEL * count), replace=False)
            row[cells] = np.resize(random.permutation(len(described.levels)), len(cells))
    return values


def _neighbours(model: FittedTable) -> Indices:
    """`[reference rows, neighbours]`, judged mostly by the inputs that matter."""
    rows, rates = model.reference_rows, {one.name: one.contribution for one in model.report.inputs}
    weights = np.array([rates[rule.name] for rule in model.rules]) + 0.2 / len(rows)
    z = np.nan_to_num(standardise(rows, *centres_and_scales(rows))).clip(-4, 4)
    z *= np.sqrt(weights)[:, None]
    return np.argsort((z**2).sum(axis=0) - 2 * z.T @ z, axis=1, kind="stable")[:, :_NEIGHBOURS]


def _columns(rules: list[Rule], values: Doubles) -> tuple[Column, ...]:
    pairs = zip(rules, values, strict=True)
    return tuple(Column(rule.name, rule.kind, rule, own) for rule, own in pairs)
