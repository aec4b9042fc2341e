"""Warnings about a finished model."""

import numpy as np

from keynodes.key_nodes.path import EliminationPath
from keynodes.tables.names import listed
from keynodes.training.committee import HeldOut
from keynodes.training.direct_links import constant_network
from keynodes.training.problem import Problem

_ROWS = 2_000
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
    if not _beats(problem, best, baseline):
        warnings.append(
            "The model is no better than the baseline of always answering the average, "
            "beyond chance: these inputs say little or nothing about the target."
        )
    return warnings


def lost_to_time(path: EliminationPath) -> list[str]:
    if not path.is_cut_short:
        return []
    warnings = ["The time limit was reached, so this is the best model found until then."]
    if lost := set(path.options.sizes) - {round_.size for round_ in path.rounds}:
        names = listed([f"top-{size}" for size in sorted(lost, reverse=True)], 20)
        warnings.append(f"There was no time for these of `key_nodes.sizes`: {names}.")
    return warnings


def _beats(problem: Problem, model: HeldOut, baseline: HeldOut) -> bool:
    targets, rows = problem.targets, model.rows
    theirs = baseline.raw[np.searchsorted(baseline.rows, model.rows)]
    gains = targets.row_errors(theirs, rows) - targets.row_errors(model.raw, rows)
    # Three standard errors, since this is the best of many rounds; one if most of the error goes.
    is_large = model.error < 0.7 * baseline.error
    return bool(gains.mean() > (1 if is_large else 3) * gains.std() / np.sqrt(len(gains)))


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
