"""Refuses a model file whose features do not fit their columns."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from keynodes.encoding.derivations import Arithmetic, Lookup
from keynodes.encoding.features import Feature, LevelFeature, NumberFeature
from keynodes.errors import require
from keynodes.tables import Rule


def check_features(features: Sequence[Feature], columns: Sequence[str]) -> None:
    read = {name for feature in features for name in feature.columns}
    alone = {feature.column for feature in features if len(feature.columns) == 1}
    require(read == alone == set(columns), "its features have other inputs")
    for feature in features:
        _check_feature(feature)


def check_features_fit(features: Sequence[Feature], rules: Mapping[str, Rule]) -> None:
    with_levels = set()
    for feature in features:
        rule = rules[feature.column]
        if isinstance(feature, NumberFeature) and feature.derivation:
            has_levels = any(rules[name].levels for name in feature.columns)
            fits = isinstance(feature.derivation, Lookup) or not has_levels
        elif isinstance(feature, NumberFeature):
            effects = feature.effects
            fits = len(effects) == len(rule.levels) > 0 if effects is not None else not rule.levels
            fits &= not feature.is_supplied
        else:
            fits = len(feature.indicators) == len(rule.levels) + 2
            with_levels.add(rule.name)
        require(fits, "a feature does not fit its column")
    require(
        all(not r.levels or r.name in with_levels for r in rules.values()), "levels lack weights"
    )


def _check_feature(feature: Feature) -> None:
    masses = feature.masses
    require(
        masses and min(masses) >= -1e-6 and max(masses) < 2, "a feature's masses are impossible"
    )
    if isinstance(feature, LevelFeature):
        indicators = feature.indicators
        require(
            len(indicators) >= 2 and min(indicators) >= -1 and max(indicators) < len(masses),
            "a level has no weights",
        )
        return
    require(len(feature.knots) == len(masses) >= 2, "a number has too few knots")
    require(max(map(abs, feature.knots)) < 1e15, "a knot is impossible")
    knots = np.array(feature.knots, np.float32)
    require((knots[1:] > knots[:-1]).all(), "a number's knots do not rise")
    require(feature.deviation > 0, "a number's deviation is impossible")
    require(feature.period is None or feature.period > 0, "a period is impossible")
    if feature.derivation:
        without = feature.model_copy(update={"derivation": None})
        require(not without.is_derived, "a number is derived in two ways")
        _check_derivation(feature.derivation, feature.column)


def _check_derivation(how: Arithmetic | Lookup, first: str) -> None:
    if isinstance(how, Arithmetic):
        require(how.low < how.high and how.second != first, "a derived input is impossible")
        return
    sizes = {len(how.first_keys), len(how.second_keys), len(how.effects)}
    require(len(sizes) == 1 and how.effects, "a derived input lacks some effects")
    keys = list(zip(how.first_keys, how.second_keys, strict=True))
    require(all(a < b for a, b in pairwise(keys)), "a derived input's levels are not in order")
