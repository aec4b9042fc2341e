"""Writes the report of a finished extraction."""

import numpy as np

from keynodes.key_nodes import contribution
from keynodes.key_nodes.comparison import error_change
from keynodes.key_nodes.findings import FEWEST_ROWS, first_cut, state_finding, why_stopped
from keynodes.key_nodes.path import EliminationPath
from keynodes.key_nodes.sensitivity import measure_shuffles
from keynodes.results.report import DerivedInputReport, InputReport, KeyNodeReport, RoundReport

_CERTAIN = 0.9  # of the samples


def write_report(path: EliminationPath) -> KeyNodeReport:
    options, inputs = path.options, _describe_inputs(path)
    rates = np.array([one.contribution for one in inputs])
    key_nodes = [one.name for one in inputs if one.key]
    count = contribution.threshold_count(rates, options.threshold)
    report = KeyNodeReport(
        finding="",
        threshold=options.threshold,
        key_nodes=key_nodes,
        threshold_nodes=[one.name for one in inputs[:count]],
        inputs=inputs,
        rounds=[],
        stopped=None,
        verification=path.verification,
        derived_inputs=[
            DerivedInputReport(
                name=one.name, inputs=list(one.columns), key=set(one.columns) <= set(key_nodes)
            )
            for one in path.problem.encoder.derived_inputs
        ],
        groups=options.groups,
        budget=options.budget,
    )
    if not options.extract:
        return report.model_copy(update={"finding": first_cut(report)})
    certain = [
        one.name
        for one in inputs
        if one.key and (one.selection_frequency or 0) >= _CERTAIN and not one.substitutes
    ]
    if len(path.problem.y) < FEWEST_ROWS:
        certain = []
    report = report.model_copy(
        update={
            "rounds": _describe_rounds(path),
            "stopped": why_stopped(path),
            "error_change": error_change(path.problem, path.key, path.rounds[0]),
            "certain_nodes": certain if path.frequencies else None,
        }
    )
    return report.model_copy(update={"finding": state_finding(path, report)})


def _describe_inputs(path: EliminationPath) -> list[InputReport]:
    """By falling contribution."""
    full, options = path.rounds[0], path.options
    columns, committee, score = full.columns, full.committee, float(full.errors.mean())
    examples = path.problem.examples(columns)
    shuffles = [measure_shuffles(one, examples, score) for one in committee.cv_members]
    plain = np.array([contribution.plain_contribution_rates(m.network) for m in committee.members])
    each = plain if path.by_paper else contribution.contribution_rates(shuffles)
    rates, spreads, plain_rates = each.mean(axis=0), each.std(axis=0), plain.mean(axis=0)
    rises = np.sum([one.rises[0] for one in shuffles], axis=0).clip(0)
    importances = rises / (rises.sum() or 1)

    order = contribution.falling(rates)
    key = set(path.key.columns if options.extract else ())
    substitutes = {name: [*names] for name, names in path.substitutes.items()}
    for name, names in path.substitutes.items():
        for other in names:
            substitutes.setdefault(other, []).append(name)
    group_of = {name: group for group in options.groups for name in group.inputs}

    def describe(place: int, cumulative: float) -> InputReport:
        name = columns[place]
        group = group_of.get(name)
        cost = group.cost if group else options.costs.get(name, 1.0)
        return InputReport(
            name=name,
            contribution=rates[place],
            contribution_spread=spreads[place],
            plain_contribution=plain_rates[place],
            cumulative=min(cumulative, 1),
            key=name in key,
            permutation_importance=importances[place],
            replaced_by=path.stand_ins.get(name),
            cost=cost if options.is_priced else None,
            group=group.name if group else None,
            selection_frequency=path.frequencies[name] if path.frequencies else None,
            substitutes=substitutes.get(name, []),
        )

    return list(map(describe, order.tolist(), np.cumsum(rates[order]).tolist(), strict=True))


def _describe_rounds(path: EliminationPath) -> list[RoundReport]:
    named = {one: f"top-{one.size}" for one in path.rounds} | {path.rounds[0]: "full"}
    if path.budget:
        named.setdefault(path.budget, "budget")
    power = path.problem.targets.loss.error_power
    return [
        RoundReport(
            inputs=list(one.columns),
            validation_error=one.error,
            variant=named[one],
            cost=path.cost(one),
            search_error=one.held_out.error * one.optimism**power,
        )
        for one in sorted(named, key=lambda one: -one.size)
    ]
