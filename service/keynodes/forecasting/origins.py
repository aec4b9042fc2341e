"""Which windows are learned from, and how they are split so that no future leaks."""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Indices
from keynodes.errors import InputError
from keynodes.forecasting.annual import has_years
from keynodes.forecasting.decomposition import steps_for_season
from keynodes.forecasting.layout import Layout
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.windows import FEWEST_VALUES
from keynodes.training.folds import Fold, group_parts, rotating_folds

_STEPS_A_WINDOW = 5  # where rows must be sampled: more windows teach more than more steps of each
_SCORED = 0.3  # the share of each series, before its last horizon, whose origins are scored
_MOST_CUTS, _PARTS = 5, 6
_MOST_VALUES = 12_000_000  # windows × their width
_MOST_ANNUAL_SERIES = 200  # each needs its yearly pattern fitted several times
_MOST_HELD_OUT = 6_000  # rows, for one member


class Sample(NamedTuple):
    origins: Indices  # [windows]: cells
    steps: Indices  # [windows, steps ahead]
    kept: Indices  # the rows of `steps`, flattened, whose outcome is known

    @property
    def row_origins(self) -> Indices:
        return self.origins.repeat(self.steps.shape[1])[self.kept]

    @property
    def row_steps(self) -> Indices:
        return self.steps.ravel()[self.kept]


def draw(panel: Panel, layout: Layout, rows: int, random: np.random.Generator) -> Sample:
    """About `rows` pairs of window and step. Series count alike, and later windows for more."""
    is_known = ~np.isnan(panel.target)
    if layout.annual_steps and len(long := np.flatnonzero(has_years(panel))) > _MOST_ANNUAL_SERIES:
        is_known &= ~np.isin(panel.owners, random.permutation(long)[_MOST_ANNUAL_SERIES:])
    cells = np.flatnonzero(is_known)
    owners = panel.owners[cells]
    history, lengths = cells - panel.starts[owners] + 1, (panel.lasts - panel.starts + 1)[owners]
    least = np.minimum(lengths / 4, layout.width / 2).clip(FEWEST_VALUES)
    usable = (history >= least) & (history < lengths)
    cells, history, lengths = cells[usable], history[usable], lengths[usable]

    terms = 1 + sum(one.size for one in layout.covariates) // 4
    affordable = max(500, _MOST_VALUES // (layout.width * terms))
    count = min(rows // min(layout.horizon, _STEPS_A_WINDOW), affordable)
    if len(cells) > count:
        waits = random.exponential(size=len(cells)) * (lengths / history) * lengths
        chosen = np.sort(np.argpartition(waits, count)[:count])
        cells, history, lengths = cells[chosen], history[chosen], lengths[chosen]

    each = min(layout.horizon, max(1, round(rows / max(len(cells), 1))))
    reach = np.minimum(layout.horizon, lengths - history)[:, None]
    places = (np.arange(each) + random.random((len(cells), 1))) / each
    steps = 1 + (places * reach).astype(np.intp)
    is_new = np.diff(steps, axis=1, prepend=0) > 0
    kept = np.flatnonzero(is_new & ~np.isnan(panel.target[cells[:, None] + steps]))
    return Sample(cells, steps, kept)


def rolling_folds(
    panel: Panel, sample: Sample, layout: Layout, members: int, random: np.random.Generator
) -> list[Fold]:
    """Each member learns from outcomes up to a cut in every series, and forecasts from there on."""
    order, horizon = random.permutation(len(sample.kept)), layout.horizon
    origins = sample.row_origins[order]
    outcomes, owners = origins + sample.row_steps[order], panel.owners[origins]
    lengths, count = panel.lasts - panel.starts + 1, min(members, _MOST_CUTS)
    strides = np.maximum(1, np.round(_SCORED * lengths / count)).astype(np.intp)
    earliest = np.maximum(lengths // 2, FEWEST_VALUES + 1)
    # A series that will be forecast with its season is scored with it too.
    seasonal = steps_for_season(layout.seasons.period)
    earliest = panel.starts + np.maximum(earliest, seasonal * (lengths > seasonal + 2))
    folds = []
    for member in range(count):
        cuts = np.maximum(panel.lasts - horizon + 1 - (member + 1) * strides, earliest)[owners]
        is_held = (origins >= cuts) & (origins < cuts + strides[owners])
        if (outcomes <= cuts).sum() >= 2 and is_held.any():
            folds.append(Fold(order[outcomes <= cuts], order[is_held][:_MOST_HELD_OUT]))
    if not folds:
        best = int(panel.known.argmax())
        raise InputError(
            f"Too little data between the gaps to forecast {horizon:,} steps and check the result. "
            f"The most values are {panel.known[best]}, up to {panel.where(panel.lasts[best])}."
        )
    return [folds[member % len(folds)] for member in range(members)]


def serving_folds(
    panel: Panel, sample: Sample, layout: Layout, members: int, random: np.random.Generator
) -> list[Fold]:
    """Served members learn up to the end. Each stops by whole stretches that it never saw."""
    outcomes = sample.row_origins + sample.row_steps
    distinct = np.unique(outcomes)
    stretch = max(1, min(2 * layout.horizon, len(distinct) // (2 * _PARTS)))
    groups = np.searchsorted(distinct, outcomes) // stretch
    if len(np.unique(panel.owners[distinct])) >= 5 * _PARTS:
        groups = panel.owners[outcomes]
    parts = group_parts(groups.astype(float), _PARTS, random)
    folds = rotating_folds(parts, members, random)
    return [Fold(fold.training, fold.held_out[:_MOST_HELD_OUT]) for fold in folds]
