"""Says in words what extraction found, and how sure that is."""

from collections.abc import Sequence

import numpy as np

from keynodes.key_nodes.comparison import error_change
from keynodes.key_nodes.path import EliminationPath
from keynodes.results.report import ErrorChange, InputReport, KeyNodeReport
from keynodes.tables.names import counted

FEWEST_ROWS = 100  # samples of fewer share so many flukes that their agreeing shows nothing
_MOST_NAMED, _MOST_SUBSTITUTES = 8, 2
_UNSEEN = 0.0005  # a change that rounds to 0.0%
_UNDECIDED = 0.05  # a rise in error beyond the tolerance that the interval cannot rule out
_TOSS_UP = 0.7  # the key nodes' mean selection frequency, under which other rows choose otherwise


def state_finding(path: EliminationPath, report: KeyNodeReport) -> str:
    sentences = [_advice(path, report), *_certainty(path, report), _budget(path)]
    if derived := [one.name for one in report.derived_inputs if one.key]:
        sentences.append(f"The model also computes {_listed(derived)}.")
    return " ".join(filter(None, sentences))


def first_cut(report: KeyNodeReport) -> str:
    names = report.threshold_nodes
    return (
        f"At least {report.threshold:.0%} of the contribution comes from {len(names)} of "
        f"{counted(len(report.inputs), 'input')}{_in_brackets(names)}; extraction was not run."
    )


def why_stopped(path: EliminationPath) -> str:
    if path.is_cut_short:
        return "The time limit was reached."
    if path.by_paper:
        return f"No input could go without the share falling under θ = {path.options.threshold:g}."
    last = "Only the pinned inputs were" if path.options.keep else "One input was"
    if path.key is path.rounds[-1]:
        return f"{last} left."
    return f"{last} left. Fewer inputs than the key nodes are expected to exceed the tolerance."


def _advice(path: EliminationPath, report: KeyNodeReport) -> str:
    full, key, options = path.rounds[0], path.key, path.options
    if key is not full:
        costs = [_amount(options.bill(one.columns)) for one in (key, full)]
        saving = (
            f", at a cost of {costs[0]} instead of {costs[1]}"
            if costs[0] != costs[1] and options.is_priced
            else ""
        )
        assert report.error_change
        return (
            f"Measure {counted(key.size, 'input')}{_in_brackets(report.key_nodes)} instead of "
            f"{full.size}{saving}, and the error {_change(report.error_change)}."
        )
    if full.size == 1:
        return "There is only one input, so keep measuring it."
    if len(options.keep) == full.size:
        return f"All {full.size} inputs are pinned by `keep`, so no smaller set was tried."
    if path.is_cut_short:
        return "The time limit came before any input was shown to be unnecessary."
    if len(path.rounds) == 1:
        return (
            f"No smaller set was tried: all {full.size} inputs are needed for "
            f"{options.threshold:.0%} of the contribution."
        )
    nearest = path.rounds[1]
    change = error_change(path.problem, nearest, full)
    if change.lower > 0:
        return (
            f"Keep measuring all {full.size} inputs: no smaller set did as well. With "
            f"{nearest.size}, the error {_change(change)}."
        )
    return (
        f"Keep measuring all {full.size} inputs: the data cannot decide that any can go. With "
        f"{nearest.size}, the error {_change(change)}."
    )


def _certainty(path: EliminationPath, report: KeyNodeReport) -> list[str]:
    """Of the key nodes that were chosen, and not pinned."""
    chosen = [one for one in report.inputs if one.key and one.name not in path.options.keep]
    if path.key is path.rounds[0] or report.certain_nodes is None or not chosen:
        return []
    held_out, targets = path.key.committee.held_out, path.problem.targets
    if held_out.error >= targets.loss.error(targets.constant_error(held_out.rows)):
        return ["The data cannot decide which inputs matter: they do no better than the average."]
    if len(targets.y) < FEWEST_ROWS:
        return [f"The data cannot decide which inputs matter: {len(targets.y)} rows are too few."]
    certain = [one.name for one in chosen if one.name in report.certain_nodes]
    others = [_with_substitutes(one) for one in chosen if one.name not in report.certain_nodes]
    clauses = []
    if certain:
        clauses.append(f"{_listed(certain)} {'is' if len(certain) == 1 else 'are'} certain")
    if others:
        verb = "is" if len(others) == 1 else "are each"
        clauses.append(f"{_listed(others)} {verb} one choice among several")
    sentences = [f"{'Of these,' if path.key.size > 1 else 'The input'} {'; '.join(clauses)}."]
    if len(certain) == path.key.size > 1:
        sentences = ["Both are certain." if len(certain) == 2 else "All of these are certain."]
    if np.mean([_firmness(one) for one in chosen]) < _TOSS_UP:
        sentences.append("The data cannot decide the set: other rows would give another.")
    assert report.error_change
    change = report.error_change
    if change.upper - max(change.value, path.options.tolerance) > _UNDECIDED:
        sentences.append("The data cannot decide how much accuracy this costs; more rows would.")
    return sentences


def _budget(path: EliminationPath) -> str | None:
    budget, options = path.budget, path.options
    if budget is None or options.budget is None:
        return None
    start = f"Within the budget of {_amount(options.budget)}, measure"
    if budget is path.rounds[0]:
        return f"{start} all the inputs."
    if budget is path.key:
        return f"{start} the same inputs."
    change = error_change(path.problem, budget, path.rounds[0])
    return (
        f"{start} {counted(budget.size, 'input')}{_in_brackets(budget.columns)} for "
        f"{_amount(options.bill(budget.columns))}, and the error {_change(change)}."
    )


def _change(change: ErrorChange) -> str:
    value = change.value
    outcome = f"{'rises' if value > 0 else 'falls'} by {abs(value):.1%}"
    outcome = "stays the same" if abs(value) < _UNSEEN else outcome
    if change.upper - change.lower < _UNSEEN:
        return outcome
    return f"{outcome} (90% interval: {change.lower:+.1%} to {change.upper:+.1%})"


def _firmness(one: InputReport) -> float:
    """How often it is chosen. With a substitute, one of the two always is."""
    return 1.0 if one.substitutes else one.selection_frequency or 0.0


def _with_substitutes(one: InputReport) -> str:
    others = " or ".join(one.substitutes[:_MOST_SUBSTITUTES])
    return f"{one.name} (or {others})" if others else one.name


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 2], counted(len(names) - _MOST_NAMED + 2, "other")]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _in_brackets(names: Sequence[str]) -> str:
    return f" ({', '.join(names)})" if len(names) <= _MOST_NAMED else ""


def _amount(cost: float) -> str:
    return f"{cost:,.15g}"
