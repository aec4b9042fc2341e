"""Writes the report of a finished extraction."""

import numpy as np

from keynodes.key_nodes import contribution
from keynodes.key_nodes.path import EliminationPath
from keynodes.key_nodes.rounds import Round, cost_of
from keynodes.results.report import InputReport, KeyNodeReport, RoundReport
from keynodes.tables.names import counted

_MOST_NAMED = 8
_NOTABLE_DOUBT = 0.02


def variant_name(round_: Round, path: EliminationPath) -> str:
    return "full" if round_ is path.rounds[0] else f"top-{round_.size}"


def write_report(path: EliminationPath) -> KeyNodeReport:
    full, options, ranker = path.rounds[0], path.options, path.ranker
    columns, each = full.columns, ranker.rates(full.members if ranker.by_paper else full.cv_members)
    rates, spreads = each.mean(axis=0), each.std(axis=0)
    plain = np.mean(
        [contribution.plain_contribution_rates(one.network) for one in full.members], axis=0
    )
    rises = np.mean(
        [ranker.influence(cv_member).error_rise for cv_member in full.cv_members], axis=0
    ).clip(0)
    importances = rises / (rises.sum() or 1)

    order = contribution.falling(rates)
    ranked = [columns[i] for i in order]
    key = set(path.key.columns if options.extract else ())
    key_nodes = [name for name in ranked if name in key]
    dropped = [name for name in ranked if name not in key] if key else []
    stand_ins = ranker.redundancy.stand_ins(dropped, key_nodes)
    inputs = [
        InputReport(
            name=columns[i],
            contribution=rates[i],
            contribution_spread=spreads[i],
            plain_contribution=plain[i],
            cumulative=min(cumulative, 1),
            key=columns[i] in key,
            permutation_importance=importances[i],
            replaced_by=stand_ins.get(columns[i]),
            cost=cost_of([columns[i]], options),
        )
        for i, cumulative in zip(order, np.cumsum(rates[order]), strict=True)
    ]
    rounds = [
        RoundReport(
            inputs=list(round_.columns),
            validation_error=round_.error,
            variant=variant_name(round_, path),
            cost=cost_of(round_.columns, options),
        )
        for round_ in sorted(path.rounds if key else [], key=lambda round_: -round_.size)
    ]
    threshold_nodes = ranked[: contribution.threshold_count(rates[order], options.threshold)]
    return KeyNodeReport(
        finding=_finding(path, key_nodes) if key else _first_cut(path, threshold_nodes),
        threshold=options.threshold,
        key_nodes=key_nodes,
        threshold_nodes=threshold_nodes,
        inputs=inputs,
        rounds=rounds,
        stopped=_why_stopped(path) if key else None,
        verification=path.verification,
    )


def _named(names: list[str]) -> str:
    return f" ({', '.join(names)})" if len(names) <= _MOST_NAMED else ""


def _first_cut(path: EliminationPath, names: list[str]) -> str:
    return (
        f"At least {path.options.threshold:.0%} of the contribution comes from {len(names)} "
        f"of {counted(path.rounds[0].size, 'input')}{_named(names)}; extraction was not run."
    )


def _finding(path: EliminationPath, key_nodes: list[str]) -> str:
    full, key, options = path.rounds[0], path.key, path.options
    if key is full and path.is_cut_short:
        return "The time limit came before any input was shown to be unnecessary."
    if key is full:
        return (
            f"Keep measuring all {full.size} inputs: no smaller set did as well."
            if full.size > 1
            else "There is only one input, so keep measuring it."
        )
    change = key.error / full.error - 1 if full.error > path.floor else 0
    outcome = (
        "stays the same"
        if abs(change) < 0.0005
        else f"{'rises' if change > 0 else 'falls'} by {abs(change):.1%}"
    )
    doubt = _doubt(path) if change else 0
    margin = f", give or take {doubt:.0%}" if doubt >= _NOTABLE_DOUBT else ""
    costs = [cost_of(round_.columns, options) for round_ in (key, full)]
    saving = f", at a cost of {costs[0]:g} instead of {costs[1]:g}" if options.costs else ""
    return (
        f"Measure {counted(key.size, 'input')}{_named(key_nodes)} instead of {full.size}{saving}, "
        f"and the error {outcome}{margin}."
    )


def _doubt(path: EliminationPath) -> float:
    """The standard error of the key round's change in error, as a share of the full round's."""
    problem = path.problem
    key, full = (
        problem.targets.row_errors(one.held_out.raw, one.held_out.rows)
        for one in (path.key, path.rounds[0])
    )
    key_error, full_error = np.sqrt(key.mean()), np.sqrt(full.mean())
    return float((key - full).std() / np.sqrt(len(full)) / (key_error + full_error) / full_error)


def _why_stopped(path: EliminationPath) -> str:
    if path.is_cut_short:
        return "The time limit was reached."
    if path.ranker.by_paper:
        threshold = path.options.threshold
        return f"No input could go without the share falling under θ = {threshold:g}."
    last = "Only the pinned inputs were" if path.options.keep else "One input was"
    return f"{last} left. No round below the key nodes was within tolerance of the best."
