"""Warnings about a finished model."""

import numpy as np
import polars as pl

from keynodes.arrays import Doubles
from keynodes.key_nodes.path import EliminationPath
from keynodes.results.description import ModelDescription
from keynodes.tables.names import listed, quote
from keynodes.training.committee import HeldOut
from keynodes.training.direct_links import constant_network
from keynodes.training.problem import Problem

_ROWS, _RANKED = 2_000, 20_000
_CLEAR = 4  # standard errors
_ALMOST_NEVER, _RARE = 0.15, 0.3
_ALL_BUT_EQUAL = 0.005  # the share of the target's variance that one input leaves


def score_baseline(problem: Problem) -> HeldOut:
    """Of always answering the training rows' average, on the rows that score the model."""
    examples = problem.examples(problem.encoder.columns)
    raw = [
        constant_network(examples, fold.training).direct_outputs(
            examples.inputs.take(fold.held_out)
        )
        for fold in problem.folds
    ]
    return HeldOut.pool(problem, problem.folds, raw)


def diagnose(problem: Problem, best: HeldOut, baseline: HeldOut) -> list[str]:
    warnings = []
    if leaks := _near_copies(problem):
        warnings.append(
            f"The target all but equals, or follows from, a single input: {listed(leaks)}. "
            "If that is a leak, not known when a prediction is needed, `ignore` it."
        )
    if _beats(problem, best, baseline):
        return warnings
    if _ranks_target(problem, best):
        warnings.append(
            "The model ranks the rows clearly, but its error is close to the baseline's: most of "
            "it is noise, or comes from a few rows, that these inputs do not foretell."
        )
    else:
        warnings.append(
            "The model is no better than the baseline of always answering the average, "
            "beyond chance: these inputs say little or nothing about the target."
        )
    return warnings


def decision_warnings(description: ModelDescription, shares: Doubles) -> list[str]:
    """`shares` are those of the classes among the training rows."""
    decision, classes = description.objective.decision, description.classes or []
    shown = next((v for v in description.variants if v.name == "key"), description.variants[0])
    if "sensitivity" not in (metrics := shown.metrics):
        return []
    if decision and metrics["precision"] < (decision.precision or 0):
        return [
            f"No threshold reaches a precision of {decision.precision:.0%} on the held-out rows. "
            f"The one in use gives {metrics['precision']:.0%}."
        ]
    rare = classes[int(shares.argmin())]
    caught = metrics["sensitivity" if rare == description.positive else "specificity"]
    if decision or caught >= _ALMOST_NEVER or shares.min() > _RARE:
        return []
    return [
        f"The label names only {caught:.0%} of the rows that are {quote(rare)}, since few are "
        "likelier to be than not. Use `probabilities`, or ask for a sensitivity in `decision`."
    ]


def lost_to_time(path: EliminationPath) -> list[str]:
    if not path.is_cut_short:
        return []
    warnings = ["The time limit was reached, so this is the best model found until then."]
    if lost := set(path.options.sizes) - {round_.size for round_ in path.rounds}:
        names = listed([f"top-{size}" for size in sorted(lost, reverse=True)], 20)
        warnings.append(f"There was no time for these of `key_nodes.sizes`: {names}.")
    if path.options.budget is not None and path.budget is None:
        warnings.append("There was no time to find a set within `key_nodes.budget`.")
    return warnings


def _beats(problem: Problem, model: HeldOut, baseline: HeldOut) -> bool:
    targets, rows = problem.targets, model.rows
    theirs = baseline.raw[np.searchsorted(baseline.rows, model.rows)]
    gains = targets.row_errors(theirs, rows) - targets.row_errors(model.raw, rows)
    # Three standard errors, since this is the best of many rounds; one if most of the error goes.
    is_large = model.error < 0.7 * baseline.error
    return bool(gains.mean() > (1 if is_large else 3) * gains.std() / np.sqrt(len(gains)))


def _ranks_target(problem: Problem, model: HeldOut) -> bool:
    """By Spearman's correlation, which a heavy tail or a rare class does not drown."""
    frames = pl.DataFrame(model.raw[:_RANKED]), pl.DataFrame(problem.y[model.rows[:_RANKED]])
    ours, theirs = (frame.select(pl.all().rank()).to_numpy() for frame in frames)
    ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    sizes = np.linalg.norm(ours, axis=0) * np.linalg.norm(theirs, axis=0) + 1e-12
    return bool(((ours * theirs).sum(axis=0) / sizes).max() > _CLEAR / np.sqrt(len(ours)))


def _near_copies(problem: Problem) -> list[str]:
    """Inputs that give the target by a straight line, or sort the rows by it."""
    fold, names = problem.folds[0], problem.encoder.columns
    rows = np.concatenate([fold.training[:_ROWS], fold.held_out])[:_ROWS]
    values, y = problem.values[: len(names), rows], problem.y[rows].astype(float)
    y -= y.mean(axis=0)
    if problem.targets.classes > 2:
        y = y @ np.linspace(1, 2, problem.targets.size)[:, None]
    steps = max(problem.targets.classes - 1, 0)  # even a copy changes class this often
    order, is_copy = np.argsort(values, axis=1, kind="stable"), np.zeros(len(names), bool)
    x = np.nan_to_num(values / np.fmax.reduce(np.abs(values), axis=1, initial=1e-300)[:, None])
    x -= x.mean(axis=1, keepdims=True)
    for target in y.T[y.any(axis=0)]:
        whole = target @ target
        jumps = np.sort(np.diff(target[order], axis=1) ** 2, axis=1)[:, : len(rows) - 1 - steps]
        is_spread = whole > 3 * np.abs(target).max() ** 2
        is_copy |= (jumps.sum(axis=1) < 2 * _ALL_BUT_EQUAL * whole) & is_spread
        is_copy |= (x @ target) ** 2 > (1 - _ALL_BUT_EQUAL) * (x**2).sum(axis=1) * whole
    return [name for name, copy in zip(names, is_copy, strict=True) if copy]
