"""Measures a derived input's features on the training rows, and adds them to a problem."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.encoding.derivations import CODES, Arithmetic, DerivedInput, Formula, Lookup
from keynodes.encoding.encoder import Encoder
from keynodes.encoding.features import NumberFeature, number_features
from keynodes.encoding.target_encoding import level_effects
from keynodes.kernels.derive import MISSING_KEY
from keynodes.training.featurization import coarse
from keynodes.training.problem import Problem

_MARGIN = 0.2  # of its range in training, that arithmetic may go beyond it on each side
_LARGEST = 1e100
_MOST_LEVELS = 30_000  # in a lookup, which the model file holds
_MOST_OUTPUTS = 3
_BANDS = 16  # of a number's own curve
_CLEARLY, _WEAK_FIT = 2.0, 0.1  # for signal over noise
_SMALL_RATIO = 1.25  # past 1, so that columns of one size stay in the table's order

Measured = tuple[NumberFeature, Doubles]  # with the values that training reads


def measure(
    derived: DerivedInput, problem: Problem, segments: int, parts: Indices
) -> list[Measured]:
    (operation, name, _), encoder = derived, problem.encoder
    first, second = _operands(derived, problem)
    ways: Iterator[tuple[Arithmetic | Lookup, Doubles]]
    if operation == "category":
        ways, segments = _lookups(derived, first, second, problem.y, parts), coarse(segments)
    else:
        ways = _arithmetic(derived, first, second)
    return [
        (feature, values)
        for how, values in ways
        for feature in number_features(name, values, segments, encoder.clip, derivation=how)
    ]


def orient(derived: DerivedInput, problem: Problem) -> DerivedInput:
    """Which way up a ratio goes.

    It divides by fewer zeros; failing that, it follows a target in a line; or else it is small.
    """
    if derived.operation != "ratio":
        return derived
    first, second = _operands(derived, problem)
    zeros, zeros_turned = np.count_nonzero(second == 0), np.count_nonzero(first == 0)
    if zeros != zeros_turned:
        return derived if zeros < zeros_turned else derived.reversed
    ratios = Formula(CODES["ratio"]).apply(first, second)
    is_usable = (np.abs(ratios) > 1 / _LARGEST) & (np.abs(ratios) < _LARGEST)
    if np.count_nonzero(is_usable) < 2:
        return derived
    ratios, y = ratios[is_usable], np.nan_to_num(problem.y[is_usable]).astype(float)
    fit, fit_turned = _signal_to_noise(ratios, y), _signal_to_noise(1 / ratios, y)
    if max(fit, fit_turned) > _CLEARLY * max(min(fit, fit_turned), _WEAK_FIT):
        return derived if fit > fit_turned else derived.reversed
    return derived if np.median(np.abs(ratios)) < _SMALL_RATIO else derived.reversed


def with_features(problem: Problem, added: Sequence[Measured]) -> Problem:
    old, count = problem.encoder, len(problem.encoder.columns)
    features = [*old.features, *(feature for feature, _ in added)]
    encoder = Encoder(old.columns, features, segmented=old.segmented, clip=old.clip)
    known = zip((feature for _, feature in old.derived), problem.values[count:], strict=True)
    rows = {id(feature): values for feature, values in (*known, *added)}
    values = np.vstack([problem.values[:count], *(rows[id(one)] for _, one in encoder.derived)])
    return replace(problem, encoder=encoder, values=values, _encoded={})


def _signal_to_noise(x: Doubles, y: Doubles) -> float:
    """Of the best straight line from `x` to one of the outputs: explained over unexplained."""
    x, y = (x - x.mean()) / (np.ptp(x) or 1), y - y.mean(axis=0)
    explained = float(((x @ y) ** 2 / ((x @ x) * (y**2).sum(axis=0) + 1e-300)).max())
    return explained / max(1 - explained, 1e-12)


def _operands(derived: DerivedInput, problem: Problem) -> tuple[Doubles, Doubles]:
    place = problem.encoder.columns.index
    return problem.values[place(derived.first)], problem.values[place(derived.second)]


def _arithmetic(
    derived: DerivedInput, first: Doubles, second: Doubles
) -> Iterator[tuple[Arithmetic, Doubles]]:
    values = Formula(CODES[derived.operation]).apply(first, second)
    finite = values[np.abs(values) < _LARGEST]
    if len(finite) and (margin := _MARGIN * np.ptp(finite)):
        limits = {"low": finite.min() - margin, "high": finite.max() + margin}
        how = Arithmetic.model_validate(
            {"operation": derived.operation, "second": derived.second, **limits}
        )
        yield how, values.clip(how.low, how.high)


def _lookups(
    derived: DerivedInput, first: Doubles, second: Doubles, y: Floats, parts: Indices
) -> Iterator[tuple[Lookup, Doubles]]:
    """One for each main output: a level's effect beyond those of its columns, taken singly.

    So a new level, which has no effect, gets the answer that the columns themselves give. A model's
    residuals would not do in place of `y`: those of the other parts give a row's own target away.
    """
    (firsts, ones), (seconds, others) = (
        np.unique(np.nan_to_num(column, nan=MISSING_KEY), return_inverse=True)
        for column in (first, second)
    )
    levels, entries, counts = np.unique(
        ones * len(seconds) + others, return_inverse=True, return_counts=True
    )
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
    codes = np.full(len(levels), np.nan)
    codes[kept] = range(len(kept))
    singly = [ones, others]
    if len(derived.columns) == 1:  # the number's own curve
        singly = [(np.cumsum(counts) * _BANDS // len(first))[entries]]
    ones, others = np.divmod(levels[kept], len(seconds))
    keys = {"first_keys": firsts[ones].tolist(), "second_keys": seconds[others].tolist()}
    found = level_effects(codes[entries], len(kept), y, parts, singly)
    for effects, held_out in islice(found, _MOST_OUTPUTS):
        yield (
            Lookup.model_validate({"second": derived.second, "effects": effects, **keys}),
            held_out,
        )
