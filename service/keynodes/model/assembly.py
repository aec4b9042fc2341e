"""Puts a model together from a plan and what was learned on it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keynodes.arrays import Doubles
from keynodes.inference.fitted import FittedTable
from keynodes.inference.reference import make_reference_rows
from keynodes.inference.stepwise_rule import fit_stepwise
from keynodes.key_nodes.variants import Variant
from keynodes.losses import RegressionLoss
from keynodes.model.diagnosis import decision_warnings
from keynodes.model.drift_reference import measure_drift_reference
from keynodes.model.held_out import HeldOutScorer
from keynodes.planning import Plan
from keynodes.results.description import InputDescription, ModelDescription, VariantDescription
from keynodes.results.report import KeyNodeReport
from keynodes.tables import Column
from keynodes.training.committee import HeldOut
from keynodes.training.problem import Problem

_MOST_SAMPLED_ROWS, _FEWEST_SAMPLED_ROWS, _MOST_CELLS = 4_096, 200, 1_000_000


def assemble(
    plan: Plan,
    problem: Problem,
    variants: Sequence[Variant],
    baseline: HeldOut,
    report: KeyNodeReport,
    warnings: list[str],
) -> FittedTable:
    importance = {one.name: one.contribution for one in report.inputs}
    scorer = HeldOutScorer(plan, problem, importance)
    distinct = {variant.network: variant.held_out for variant in variants}
    finished = {network: scorer.finish(network, held_out) for network, held_out in distinct.items()}

    values, random = problem.values[: len(plan.inputs)], np.random.default_rng(0)
    size = min(max(_MOST_CELLS // 2 // len(values), _FEWEST_SAMPLED_ROWS), _MOST_SAMPLED_ROWS)
    sample = values.take(random.choice(plan.rows, min(size, plan.rows), replace=False), axis=1)
    ordered = np.sort(sample, axis=1)
    reference_rows = make_reference_rows(
        sample,
        ordered,
        np.array([column.rule.kind == "category" for column in plan.inputs]),
        np.array([importance[column.name] for column in plan.inputs]),
        random,
    )
    objective, loss, classes = (
        plan.objective,
        problem.targets.loss,
        plan.targets[0].rule.levels or None,
    )
    description = ModelDescription(
        task=plan.task,
        targets=[column.name for column in plan.targets],
        classes=classes,
        rows=plan.rows,
        inputs=list(_describe_inputs(plan.inputs, values, ordered)),
        left_out=plan.left_out,
        variants=[
            VariantDescription(
                name=variant.name,
                inputs=list(variant.network.encoder.columns),
                derived_inputs=[one.name for one in variant.network.encoder.derived_inputs],
                hidden_nodes=variant.network.hidden_nodes,
                cost=variant.cost,
                threshold=finished[variant.network].threshold,
                **finished[variant.network].scores,
            )
            for variant in variants
        ],
        baseline=scorer.baseline(baseline),
        warnings=warnings,
        default_variant=next(variant.name for variant in variants if variant.is_default),
        validation=plan.validation,
        validation_inferred=plan.is_validation_inferred,
        objective=objective.options,
        link=loss.link,
        metric=loss.metric if isinstance(loss, RegressionLoss) else None,
        bounds=objective.bounds,
        exposure=_describe_exposure(objective.exposure) if objective.exposure else None,
        positive=classes[scorer.positive] if classes and scorer.positive is not None else None,
    )
    served = {
        one.name: (finished[one.network].network, finished[one.network].held_out_raw)
        for one in variants
    }
    said = [*warnings, *decision_warnings(description, scorer.average)]
    description = description.model_copy(update={"warnings": said})
    model = FittedTable(
        description,
        report,
        [column.rule for column in plan.targets],
        loss,
        {variant.name: finished[variant.network].network for variant in variants},
        rules=[column.rule for column in plan.inputs],
        records={variant.name: finished[variant.network].record for variant in variants},
        reference_rows=reference_rows,
        average=scorer.average,
        exposure_rule=objective.exposure.rule if objective.exposure else None,
        weight_rule=objective.weight.rule if objective.weight else None,
        drift_reference=measure_drift_reference(plan, sample, ordered, loss, served),
    )
    stepwise = fit_stepwise(model, plan, problem, {one.name: one.held_out for one in variants})
    return replace(model, report=report.model_copy(update={"stepwise": stepwise}))


def _describe_exposure(column: Column) -> InputDescription:
    values = column.values[None]
    return next(_describe_inputs([column], values, np.sort(values)))


def _describe_inputs(
    columns: Sequence[Column], values: Doubles, ordered: Doubles
) -> Iterator[InputDescription]:
    had_missing = np.isnan(values.min(axis=1))
    lows, highs = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    medians = ordered[range(len(ordered)), (~np.isnan(ordered)).sum(axis=1) // 2]
    figures = had_missing, lows, highs, np.fmax(medians, lows)
    for column, sample, is_missing, low, high, median in zip(
        columns, ordered, *(figure.tolist() for figure in figures), strict=True
    ):
        rule = column.rule
        fields: dict[str, Any] = {"minimum": low, "maximum": high, "typical": median}
        if rule.kind == "category":
            counts = np.bincount(sample[sample >= 0].astype(np.intp), minlength=1)
            fields = {"levels": rule.levels, "typical": rule.levels[counts.argmax()]}
        elif rule.kind == "datetime":
            fields["typical"] = rule.write_time(median)
        yield InputDescription(name=rule.name, type=rule.kind, had_missing=is_missing, **fields)
