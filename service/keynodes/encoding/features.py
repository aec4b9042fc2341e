"""What the network reads from each column, as measured on the training rows."""

from collections.abc import Iterator

import numpy as np

from keynodes.arrays import Doubles
from keynodes.encoding.derivations import Arithmetic, DerivedInput, Formula, Lookup
from keynodes.encoding.time_level import TimeLevel
from keynodes.kernels.derive import CYCLE, LOOKUP, READ, STEPS
from keynodes.kernels.encode import SOFT_LIMIT
from keynodes.schema import Schema

MOST_LEVELS = 64  # with weights of their own; see `effects.py` for the others
_FEWEST_OWN_ROWS = 50  # of a level in a longer list
DAY = 86_400.0
CALENDAR_PERIODS = (365.2425 * DAY, 7 * DAY, DAY)


class NumberFeature(Schema):
    """A standardised number: the column, its place in a cycle, its level's effect, or derived."""

    column: str
    period: float | None = None
    effects: list[float] | None = None  # by level; an unknown or missing one has none
    time_level: TimeLevel | None = None
    derivation: Arithmetic | Lookup | None = None  # `column` is then its first
    is_supplied: bool = False  # computed by the caller of `encode_derived`, as a forecast's are
    median: float  # stands in for a missing value
    mean: float
    deviation: float
    knots: list[float]  # standardised and clipped
    masses: list[float]  # the share of the rows that read each knot

    @property
    def is_derived(self) -> bool:
        """Whether it is anything but its column's own values."""
        ways = self.period, self.effects, self.time_level, self.derivation
        return self.is_supplied or any(way is not None for way in ways)

    @property
    def derived_input(self) -> DerivedInput | None:
        how = self.derivation
        return DerivedInput(how.operation, self.column, how.second) if how else None

    @property
    def columns(self) -> tuple[str, ...]:
        """It exists only where all of these do."""
        return found.columns if (found := self.derived_input) else (self.column,)

    @property
    def formula(self) -> Formula:
        if self.derivation:
            return self.derivation.formula
        if level := self.time_level:
            cells = np.array([(level.last, 0, one) for one in level.levels])
            return Formula(STEPS, level.start, level.step, cells)
        if self.effects is not None:
            codes = np.arange(len(self.effects))
            return Formula(LOOKUP, cells=np.column_stack([codes, codes, self.effects]))
        return Formula(READ) if self.period is None else Formula(CYCLE, high=self.period)


class LevelFeature(Schema):
    """Centred indicators: of a category's levels, or of whether a number is missing."""

    column: str
    indicators: list[int]  # for missing, for unknown, then for each level; -1 is none
    masses: list[float]  # the share of the rows with each indicator

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)


Feature = NumberFeature | LevelFeature


def soft_clip(z: Doubles) -> Doubles:
    return z / np.sqrt(1 + (z / SOFT_LIMIT) ** 2)


def number_features(
    column: str,
    values: Doubles,
    segments: int,
    clip: bool,
    *,
    period: float | None = None,
    effects: list[float] | None = None,
    derivation: Arithmetic | Lookup | None = None,
) -> Iterator[NumberFeature]:
    """One feature, or none if the values do not vary."""
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if len(ordered) == 0 or ordered[0] == ordered[-1]:
        return
    size = max(-ordered[0], ordered[-1])  # dividing by it first keeps squares from overflowing
    mean, deviation = size * (ordered / size).mean(), size * (ordered / size).std()
    sample = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), 20_000)).astype(np.intp)]
    z = (sample - mean) / deviation
    z = soft_clip(z) if clip else z
    knots = _knots(z, segments)
    yield NumberFeature(
        column=column,
        period=period,
        effects=effects,
        derivation=derivation,
        median=ordered[len(ordered) // 2],
        mean=mean,
        deviation=deviation,
        knots=knots.tolist(),
        masses=_masses(z, np.ones(len(z)), knots),
    )


def coarsened(feature: Feature, segments: int) -> Feature:
    """A number with evenly chosen ones of its knots, if it has more segments than these."""
    if isinstance(feature, LevelFeature) or len(feature.knots) <= segments + 1:
        return feature
    old = np.array(feature.knots)
    knots = old[np.linspace(0, len(old) - 1, segments + 1).round().astype(np.intp)]
    masses = _masses(old, np.array(feature.masses), knots)
    return feature.model_copy(update={"knots": knots.tolist(), "masses": masses})


def _masses(z: Doubles, weights: Doubles, knots: Doubles) -> list[float]:
    place = np.interp(z, knots, np.arange(len(knots)))
    below = np.minimum(place.astype(np.intp), len(knots) - 2)
    masses = np.bincount(below, weights * (1 - (place - below)), len(knots))
    masses += np.bincount(below + 1, weights * (place - below), len(knots))
    return list((masses / weights.sum()).tolist())


def _knots(ordered: Doubles, segments: int) -> Doubles:
    """Quantiles in which no value counts for more than a segment, or zeros would take most."""
    if segments <= 1:
        return ordered[[0, -1]]
    distinct, counts = np.unique(ordered.astype(np.float32), return_counts=True)
    if len(distinct) > segments + 1:
        weights = counts.astype(float)
        for _ in range(4):
            weights = np.minimum(weights, weights.sum() / segments)
        reached = np.cumsum(weights)
        inner = np.searchsorted(reached, reached[-1] * np.arange(1, segments) / segments)
        distinct = distinct[np.unique([0, *inner, len(distinct) - 1])]
    return distinct.astype(float)


def missing_flag(column: str, values: Doubles) -> Iterator[LevelFeature]:
    share = float(np.isnan(values).mean())
    if 0 < share < 1:
        yield LevelFeature(column=column, indicators=[0, 1], masses=[share, 1 - share])


def level_feature(column: str, codes: Doubles, levels: int) -> LevelFeature:
    """Missing is a level like any other. The rarest levels of a long list share one indicator."""
    entries = np.nan_to_num(codes + 2, nan=0).astype(np.intp)
    counts = np.bincount(entries, minlength=levels + 2)
    ranks = np.argsort(np.argsort(-counts, kind="stable"), kind="stable")
    own = MOST_LEVELS
    if levels > MOST_LEVELS:  # a small level's indicator and effect together give its targets away
        own = min(own, int(np.count_nonzero(counts >= _FEWEST_OWN_ROWS)))
    indicators = np.where(counts > 0, np.minimum(ranks, own), -1)
    masses = np.bincount(indicators[entries]) / len(entries)
    return LevelFeature(column=column, indicators=indicators.tolist(), masses=masses.tolist())


def cycle_features(
    column: str, seconds: Doubles, segments: int, clip: bool
) -> Iterator[NumberFeature]:
    """Time of year, of week and of day, for each cycle that the rows cover and resolve."""
    distinct = np.unique(seconds[~np.isnan(seconds)])
    for period in CALENDAR_PERIODS:
        covered = len(distinct) > 2 and distinct[-1] - distinct[0] > 1.5 * period
        if covered and np.diff(distinct).min() < 0.6 * period:
            yield from number_features(column, seconds % period, segments, clip, period=period)
