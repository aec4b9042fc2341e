"""Settles what an algorithm leaves open, by rules that hold for any table."""

from dataclasses import replace
from typing import Any

from keynodes.algorithm import Algorithm, Effort
from keynodes.training.problem import PARTS, Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Run
from keynodes.training.trials import pick_styles

_PLACES = {"balanced": 2, "best": 5}  # for styles, on the committee
_BATCH_SIZE = 256
_SMALL_TABLE = 1_500  # rows, under which a batch is half that size
_HUGE_TABLE = 200_000  # rows, above which one member learns what more could add under `fast`

# How each style of network differs from the plain one. No style is best for every table.
_STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "sharp": {
        "hidden_functions": ("bell",) * 32 + ("piecewise_linear",) * 32,
        "segment_rate": 1.0,
        "group_shrinkage": 0.01,
    },
    "smooth": {
        "hidden_functions": ("sigmoid",) * 32 + ("bell",) * 32,
        "segment_rate": 0.15,
        "segment_decay": 0.3,
    },
    "dropout": {"dropout": 0.15, "direct_links": False},
    "sparse": {"fan_in": 0.3},
    "cautious": {"segment_rate": 0.03, "group_shrinkage": 0.4, "direct_links": True},
}


def committee_size(algorithm: Algorithm, effort: Effort, rows: int) -> int:
    """How many members there are of each style, each with a fold of its own."""
    if algorithm.committee or algorithm.hidden_nodes:
        return algorithm.committee or 1
    if effort == "fast":
        return 1 if rows > _HUGE_TABLE else 3
    return PARTS


def compose_committee(
    problem: Problem, algorithm: Algorithm, effort: Effort, run: Run
) -> list[Recipe]:
    """Recipes for the members: one for each fold, in each of the styles that win their trials."""
    if effort == "fast" or algorithm.preset != "auto":
        return choose_recipes(problem, algorithm, effort)
    styles = [choose_recipes(problem, algorithm, effort, style) for style in _STYLES]
    places = 1 if algorithm.committee or algorithm.hidden_nodes else _PLACES[effort]
    picks = pick_styles([recipes[0] for recipes in styles], places, problem, run)
    return [recipe for pick in picks for recipe in styles[pick]]


def choose_recipes(
    problem: Problem, algorithm: Algorithm, effort: Effort, style: str = "plain"
) -> list[Recipe]:
    """One for each fold. A setting that the algorithm gives overrides the style's."""
    rows, members = len(problem.serving_folds[0].training), len(problem.folds)
    usual_batch = _BATCH_SIZE // 2 if rows < _SMALL_TABLE else _BATCH_SIZE
    batch_size = rows if algorithm.batch_size == "full" else algorithm.batch_size or usual_batch
    recipe = Recipe(
        algorithm,
        hidden_functions=("piecewise_linear",),
        node_batches={"fast": (64,), "balanced": (128, 64), "best": (128, 128, 128)}[effort],
        batch_size=min(rows, batch_size),
        epochs=_epochs(rows, effort),
        learning_rate=algorithm.learning_rate,
        segment_rate=0.3,
        weight_decay=0.02,
        group_shrinkage=0.03,
        # For classes a straight boundary is seldom a good start.
        direct_links=algorithm.preset != "auto" or not problem.targets.classes,
        outgoing_rate=0.5 if algorithm.preset == "auto" else 1.0,
    )
    names = ("hidden_functions", "node_batches", "epochs", "segment_rate")
    given = {name: getattr(algorithm, name) for name in (*names, "weight_decay", "group_shrinkage")}
    settings = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in given.items()
        if value is not None
    }
    recipe = replace(recipe, **(_STYLES[style] | settings))
    recipe = replace(recipe, direct_links=recipe.direct_links and algorithm.direct_links)
    if nodes := algorithm.hidden_nodes:
        return [replace(recipe, node_batches=((nodes + i) // members,)) for i in range(members)]
    return [recipe] * members


def _epochs(rows: int, effort: Effort) -> int:
    """A small table needs many passes to make enough steps; a huge one needs few."""
    seen = max(60_000, 100 * min(rows, 100), min(36 * rows, 2_000 * rows**0.55), 3 * rows)
    return max(1, round({"fast": 1, "balanced": 1.5, "best": 3}[effort] * seen / max(rows, 128)))
