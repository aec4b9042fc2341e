"""The recipes that `auto` tries, in order. `benchmarks/portfolio.py` learns `portfolio.json`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from keynodes.encoding.encoder import Encoder
from keynodes.losses import SquaredError
from keynodes.options.algorithm import Algorithm, TransferFunction
from keynodes.schema import Schema
from keynodes.training.featurization import USUAL_SEGMENTS
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe

_PATIENCE = 0.35  # of the epochs, without a gain
_BATCH_SIZE = 256
_SMALL_TABLE = 1_500  # rows, under which a batch is half that size
_ALIKE = 32  # nodes in a row with one function: a block of the kernel then computes only that one
_ROWS_TO_WHITEN = 12  # for each number
_OVERRIDES = {
    "direct_links",
    "hidden_functions",
    "node_batches",
    "epochs",
    "batch_size",
    "segment_rate",
    "weight_decay",
    "group_shrinkage",
}


class Entry(Schema):
    """A recipe for a table of any size. Fields that `Recipe` also has mean the same."""

    name: str = "plain"
    nodes: int = 64  # 0 for direct links alone
    functions: tuple[TransferFunction, ...] = ("piecewise_linear",)
    passes: float = 1.0  # times the usual epochs for the table's rows
    batch: float = 1.0  # times the usual batch size
    shrinkage: float = 1.0  # times the usual group shrinkage for the table's columns
    direct_links: bool = False  # for classes too; numbers always have them, to carry a trend
    learning_rate: float = 0.03
    segment_rate: float = 0.3
    weight_decay: float = 0.02
    sparsity: float = 0.0
    lasso: float = 0.0
    level_rate: float = 1.0
    outgoing_rate: float = 1.0  # times the algorithm's
    huber: float = 0.0
    segment_decay: float = 0.0
    bend_rate: float = 0.0
    whitening: float = 0.0
    label_smoothing: float = 0.0
    dropout: float = 0.0
    swapping: float = 0.0
    fan_in: float = 1.0
    initial_scale: float = 1.0
    ranks: bool = False
    roughness: float = 0.0

    @property
    def cost(self) -> float:
        """About its training time, over the default entry's."""
        return self.nodes / 64 * self.passes


@cache
def load_portfolio() -> Sequence[Entry]:
    text = files(__package__).joinpath("portfolio.json").read_bytes()
    return TypeAdapter(tuple[Entry, ...]).validate_json(text)


def make_recipe(entry: Entry, problem: Problem, encoder: Encoder, algorithm: Algorithm) -> Recipe:
    """The entry for these rows and columns. A setting that the algorithm gives overrides it."""
    rows, classes = len(problem.serving_folds[0].training), problem.targets.classes
    loss = problem.targets.loss
    # Bends and whitening are part of Adam's step; the other rules also assume sure labels.
    is_adam = algorithm.step_rule == "scaled"
    can_bend = is_adam and encoder.piecewise and algorithm.segment_rate != 0
    can_whiten = is_adam and len(problem.y) >= _ROWS_TO_WHITEN * len(encoder.numbers)
    has_own_rate = not is_adam or algorithm.learning_rate != Entry().learning_rate
    is_logit = loss.link == "logit"
    is_squared = isinstance(loss, SquaredError) and set(loss.functions) == {"identity"}
    recipe = Recipe(
        algorithm,
        name=entry.name,
        hidden_functions=tuple(name for name in entry.functions for _ in range(_ALIKE)),
        node_batches=(entry.nodes or 1,),
        batch_size=round(entry.batch * usual_batch_size(rows, encoder)),
        epochs=max(1, round(entry.passes * _usual_epochs(rows))),
        learning_rate=algorithm.learning_rate if has_own_rate else entry.learning_rate,
        segment_rate=entry.segment_rate,
        weight_decay=entry.weight_decay,
        group_shrinkage=min(1.0, entry.shrinkage * _usual_shrinkage(len(encoder.columns))),
        direct_links=entry.direct_links or not classes,
        sparsity=entry.sparsity * is_adam,
        lasso=entry.lasso * is_adam,
        level_rate=entry.level_rate if is_adam else 1.0,
        huber=entry.huber * (is_adam and is_squared),
        segment_decay=entry.segment_decay,
        bend_rate=entry.bend_rate * can_bend,
        whitening=entry.whitening * can_whiten,
        label_smoothing=entry.label_smoothing * (is_adam and is_logit),
        dropout=entry.dropout * is_adam,
        swapping=entry.swapping * is_adam,
        fan_in=entry.fan_in,
        initial_scale=entry.initial_scale,
        ranks=entry.ranks and can_bend,
        roughness=entry.roughness * can_bend,
        outgoing_rate=algorithm.outgoing_rate * entry.outgoing_rate * bool(entry.nodes),
    )
    given: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in algorithm.model_dump(include=_OVERRIDES, exclude_none=True).items()
    }
    recipe = replace(recipe, **given)
    if not algorithm.epochs and not algorithm.patience:
        algorithm = algorithm.model_copy(update={"patience": math.ceil(_PATIENCE * recipe.epochs)})
    batch_size = rows if algorithm.batch_size == "full" else min(rows, recipe.batch_size)
    return replace(recipe, algorithm=algorithm, batch_size=batch_size)


def usual_batch_size(rows: int, encoder: Encoder) -> float:
    """Finer links make each step dearer."""
    segments = np.mean([len(number.knots) - 1 for number in encoder.numbers] or [0])
    fineness = math.sqrt(max(1.0, float(segments) / USUAL_SEGMENTS))
    return fineness * _BATCH_SIZE / (2 if rows < _SMALL_TABLE else 1)


def _usual_shrinkage(columns: int) -> float:
    """The more columns, the more of them are likely to be useless."""
    return min(max(0.03, 0.003 * columns), 0.3)


def _usual_epochs(rows: int) -> float:
    """A small table needs many passes to make enough steps; a huge one needs few."""
    return float(max(60_000, min(36 * rows, 2_000 * rows**0.55), 3 * rows) / max(rows, 128))
