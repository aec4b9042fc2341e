"""Settles what an algorithm leaves open, by rules that hold for any table."""

from dataclasses import replace

from keynodes.algorithm import Algorithm, Effort
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe


def committee_size(algorithm: Algorithm, effort: Effort, rows: int) -> int:
    if algorithm.committee or algorithm.hidden_nodes:
        return algorithm.committee or 1
    return {"fast": 2, "balanced": 5, "best": 10}[effort]


def choose_recipes(problem: Problem, algorithm: Algorithm, effort: Effort) -> list[Recipe]:
    """One for each member."""
    rows, members = len(problem.folds[0].training), len(problem.folds)
    batch_size = rows if algorithm.batch_size == "full" else min(rows, algorithm.batch_size or 128)
    steps = max(420, min(2800, 0.28 * rows), 0.02 * rows)
    recipe = Recipe(
        algorithm,
        hidden_functions=tuple(algorithm.hidden_functions or ["piecewise_linear"]),
        node_batches=tuple(algorithm.node_batches or ([64] if effort == "fast" else [128])),
        batch_size=batch_size,
        epochs=algorithm.epochs or max(1, round(steps * min(rows, 128) / rows)),
        learning_rate=algorithm.learning_rate,
        segment_rate=0.3 if algorithm.segment_rate is None else algorithm.segment_rate,
        weight_decay=0.02 if algorithm.weight_decay is None else algorithm.weight_decay,
        group_shrinkage=0.05 if algorithm.group_shrinkage is None else algorithm.group_shrinkage,
        direct_links=algorithm.direct_links,
    )
    if nodes := algorithm.hidden_nodes:
        return [replace(recipe, node_batches=((nodes + i) // members,)) for i in range(members)]
    return [recipe] * members


def warm(recipe: Recipe) -> Recipe:
    """The recipe for going on from a trained network."""
    return replace(recipe, epochs=max(1, round(recipe.epochs * 0.3)))
