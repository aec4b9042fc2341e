"""Settles what an algorithm leaves open, by rules that hold for any table."""

import math
from dataclasses import replace
from typing import Any

from keynodes.options.algorithm import Algorithm, Effort
from keynodes.training.association import ASSOCIATED, association_scores
from keynodes.training.problem import PARTS, Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Run
from keynodes.training.style_trials import Trials

_TRIAL_NODES = 64
_RESERVES = {"balanced": 6, "best": 12}
_NODE_BATCHES = {"fast": (64,), "balanced": (64, 32), "best": (64, 64)}
_WIDE_BATCHES = {"balanced": (192,), "best": (256, 128)}  # for reserves, where width helps
_PATIENCE = 0.35  # of the epochs, without a gain
_DOUBT = 0.04  # what a smoothed label leaves to the wrong classes, were they equally common
_BATCH_SIZE = 256
_TINY_TABLE = 200  # rows, under which even `fast` asks whether hidden nodes help at all
_SMALL_TABLE = 1_500  # rows, under which a batch is half that size
_AMPLE_ROWS = 2_000  # an input: with more, useless inputs fade without a style of their own
_CLUTTER = 50  # idle inputs, among which `fast` needs no trial to prefer that style
_HUGE_TABLE = 200_000  # rows, above which one member learns what more could add under `fast`

# How each style of network differs from the plain one. No style is best for every table.
_STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "linear": {"direct_links": True, "outgoing_rate": 0.0, "epochs": 1},
    "sharp": {
        "hidden_functions": ("bell",) * 32 + ("piecewise_linear",) * 32,
        "segment_rate": 1.0,
        "group_shrinkage": 0.01,
    },
    "smooth": {
        "hidden_functions": ("sigmoid",) * 32 + ("bell",) * 32,
        "segment_rate": 0.07,
        "bend_rate": 0.07,
        "segment_decay": 0.3,
    },
    "shared": {"bend_rate": 0.07, "segment_rate": 0.07},
    "whitened": {"bend_rate": 0.1, "segment_rate": 0.1, "whitening": 0.005},
    "wavy": {
        "hidden_functions": ("sine",) * 32 + ("bell",) * 32,
        "segment_rate": 0.02,
        "segment_decay": 0.3,
        "group_shrinkage": 0.01,
    },
    "dropout": {"dropout": 0.15},
    "noisy": {"dropout": 0.1, "swapping": 0.03, "direct_links": False},
    "sparse": {"fan_in": 0.3},
    "patchy": {"fan_in": 0.3, "dropout": 0.3, "segment_rate": 1.0},
    "rippled": {
        "hidden_functions": ("sine",),
        "fan_in": 0.3,
        "dropout": 0.3,
        "segment_rate": 1.0,
        "group_shrinkage": 0.01,
    },
    "cautious": {"segment_rate": 0.03, "group_shrinkage": 0.4, "direct_links": True},
    "selective": {
        "hidden_functions": ("bell",) * 32 + ("piecewise_linear",) * 32,
        "segment_rate": 0.05,
        "group_shrinkage": 1.0,
        "batch_size": 64,
    },
}
_WIDE_ONLY = ("patchy", "rippled")  # like a forest, these need many weak nodes


def committee_size(algorithm: Algorithm, effort: Effort, rows: int) -> tuple[int, int]:
    """How many regular members there are, and how many reserves."""
    if algorithm.committee or algorithm.hidden_nodes:
        return algorithm.committee or 1, 0
    if effort == "fast":
        return (PARTS, PARTS) if rows < _TINY_TABLE else (1 if rows > _HUGE_TABLE else 3, 0)
    return PARTS, _RESERVES[effort]


def most_nodes(algorithm: Algorithm, effort: Effort, rows: int) -> int:
    """How many hidden nodes the committee has if every member grows in full."""
    members, reserves = committee_size(algorithm, effort, rows)
    regular = algorithm.node_batches or _NODE_BATCHES[effort]
    reserve = algorithm.node_batches or _WIDE_BATCHES.get(effort, regular)
    return algorithm.hidden_nodes or members * sum(regular) + reserves * sum(reserve)


def compose_committee(
    problem: Problem, algorithm: Algorithm, effort: Effort, run: Run
) -> list[Recipe]:
    """Recipes for the regular members, in the style that wins its trial, then for the reserves."""
    names = _styles_to_try(problem, algorithm, effort)
    if len(names) == 1:
        only = choose_recipes(problem, algorithm, effort, names[0])
        return only + only[:1] * len(problem.reserve_folds)
    trials, places = Trials(problem, run), len(problem.reserve_folds)
    styles = {name: choose_recipes(problem, algorithm, effort, name) for name in names}
    trials.enter([recipes[0] for recipes in styles.values()], _TRIAL_NODES)
    (leader,) = trials.pick(1) or styles["plain"][:1]
    regulars = next(recipes for recipes in styles.values() if recipes[0] is leader)
    if places and effort != "fast" and not (algorithm.node_batches or leader.is_linear):
        wide = [leader, *_with_dropout(leader, styles["dropout"][0], trials)]
        if effort == "best" and problem.encoder.piecewise:
            wide += [choose_recipes(problem, algorithm, effort, name)[0] for name in _WIDE_ONLY]
        wide = [replace(one, node_batches=_WIDE_BATCHES[effort]) for one in wide]
        trials.enter(wide, 2 * _TRIAL_NODES)
    reserves = trials.pick(1 + places)[1:] or [leader] * places
    if not trials.fits_classes_well():
        return regulars + reserves
    # Skipping halves the time on such a table, for a slight loss that the reserves make up.
    if places and algorithm.skip_learning is None:
        skipping = leader.algorithm.model_copy(update={"skip_learning": True})
        regulars = [replace(one, algorithm=skipping) for one in regulars]
    # The other rules judge a step by a loss that assumes sure labels.
    smoothing = _DOUBT / (1 - 1 / problem.targets.classes) if algorithm.step_rule == "scaled" else 0
    return [replace(one, label_smoothing=smoothing) for one in regulars + reserves]


def _with_dropout(leader: Recipe, dropout: Recipe, trials: Trials) -> list[Recipe]:
    """Dropout needs spare nodes, so its narrow trial settles only whether it is hopeless."""
    if leader is dropout or not trials.comes_close(dropout):
        return []
    is_alike = leader.bend_rate and leader.hidden_functions == dropout.hidden_functions
    return [replace(leader, dropout=dropout.dropout) if is_alike else dropout]


def _styles_to_try(problem: Problem, algorithm: Algorithm, effort: Effort) -> list[str]:
    if not algorithm.portfolio:
        return ["plain"]
    encoder, is_thorough = problem.encoder, effort != "fast"
    width, is_sized = len(encoder.columns), algorithm.hidden_nodes or algorithm.node_batches
    scores = association_scores(problem.examples(encoder.columns), problem.folds[0].training)
    idle = int((scores < ASSOCIATED).sum())  # inputs that say nothing on their own
    has_rows_to_spare = len(problem.y) >= 12 * len(encoder.numbers)
    is_worth_trying = {
        "plain": True,
        "linear": (is_thorough or len(problem.y) < _TINY_TABLE)
        and algorithm.direct_links is not False
        and not is_sized,
        "sharp": is_thorough and encoder.piecewise,
        "smooth": is_thorough and encoder.piecewise,
        "shared": effort == "best" and encoder.piecewise and has_rows_to_spare,
        "whitened": is_thorough and encoder.piecewise and has_rows_to_spare,
        "wavy": effort == "best" and encoder.piecewise,
        "dropout": is_thorough,
        "noisy": is_thorough and width >= 20,
        "sparse": is_thorough and encoder.piecewise and width >= 6,
        "cautious": is_thorough,
        "selective": idle >= max(6, (0.4 if is_thorough else 0.7) * width)
        and len(problem.y) < _AMPLE_ROWS * width,
    }
    is_cluttered = is_worth_trying["selective"] and idle >= _CLUTTER
    if is_cluttered and not is_thorough and len(problem.y) >= _SMALL_TABLE:
        return ["selective"]
    return [name for name, is_worth_it in is_worth_trying.items() if is_worth_it]


def choose_recipes(
    problem: Problem, algorithm: Algorithm, effort: Effort, style: str = "plain"
) -> list[Recipe]:
    """One for each fold. A setting that the algorithm gives overrides the style's."""
    rows, members = len(problem.serving_folds[0].training), len(problem.folds)
    # A few labels are soon learned by heart, and passes beyond `balanced`'s then do harm.
    is_soon_learned = problem.targets.classes and rows < _SMALL_TABLE and effort == "best"
    usual_batch = _BATCH_SIZE // 2 if rows < _SMALL_TABLE else _BATCH_SIZE
    recipe = Recipe(
        algorithm,
        hidden_functions=("piecewise_linear",),
        node_batches=_NODE_BATCHES[effort],
        batch_size=usual_batch,
        epochs=_epochs(rows, "balanced" if is_soon_learned else effort),
        learning_rate=algorithm.learning_rate,
        segment_rate=0.3,
        weight_decay=0.02,
        group_shrinkage=min(max(0.03, 0.003 * len(problem.encoder.columns)), 0.3),
        # For classes a straight boundary is seldom a good start.
        direct_links=not problem.targets.classes,
        outgoing_rate=algorithm.outgoing_rate,
    )
    names = (
        "direct_links",
        "hidden_functions",
        "node_batches",
        "epochs",
        "batch_size",
        "segment_rate",
    )
    given = {name: getattr(algorithm, name) for name in (*names, "weight_decay", "group_shrinkage")}
    settings: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in given.items()
        if value is not None
    }
    recipe = replace(recipe, **(_STYLES[style] | settings))
    if algorithm.step_rule != "scaled":  # both are part of Adam's step
        recipe = replace(recipe, bend_rate=0.0, whitening=0.0)
    if not recipe.segment_rate:  # straight links were asked for
        recipe = replace(recipe, bend_rate=0.0)
    if effort == "fast" and "batch_size" not in settings:  # smaller batches cost too much
        recipe = replace(recipe, batch_size=max(recipe.batch_size, _BATCH_SIZE // 2))
    if not algorithm.epochs and not algorithm.patience:
        patience = math.ceil(_PATIENCE * recipe.epochs)
        algorithm = algorithm.model_copy(update={"patience": patience})
    recipe = replace(
        recipe,
        algorithm=algorithm,
        batch_size=rows if algorithm.batch_size == "full" else min(rows, recipe.batch_size),
    )
    if nodes := algorithm.hidden_nodes:
        return [replace(recipe, node_batches=((nodes + i) // members,)) for i in range(members)]
    return [recipe] * members


def _epochs(rows: int, effort: Effort) -> int:
    """A small table needs many passes to make enough steps; a huge one needs few."""
    seen = max(60_000, min(36 * rows, 2_000 * rows**0.55), 3 * rows)
    return max(1, round({"fast": 1, "balanced": 1.5, "best": 3}[effort] * seen / max(rows, 128)))
