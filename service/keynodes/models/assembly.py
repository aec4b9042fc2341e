"""Puts a model together from a plan and what was learned on it."""

from collections.abc import Sequence

import numpy as np

from keynodes.answers.schemas import HeldOutFit, TargetFit
from keynodes.key_nodes.report import KeyNodeReport
from keynodes.key_nodes.variants import Variant
from keynodes.models.description import (
    InputDescription,
    Metrics,
    ModelDescription,
    VariantDescription,
)
from keynodes.models.metrics import classification_metrics, regression_metrics
from keynodes.models.model import Model
from keynodes.planning import Plan
from keynodes.tables import Column
from keynodes.training.committee import HeldOut
from keynodes.training.problem import Problem


def assemble(
    plan: Plan,
    problem: Problem,
    variants: Sequence[Variant],
    baseline: HeldOut,
    report: KeyNodeReport,
    warnings: list[str],
) -> Model:
    actual = np.column_stack([column.values for column in plan.targets])
    is_classes = plan.task == "classification"

    def score(held_out: HeldOut, target: slice = slice(None)) -> Metrics:
        measure = classification_metrics if is_classes else regression_metrics
        return measure(
            problem.targets.decode(held_out.sums)[:, target], actual[held_out.rows, target]
        )

    def describe(variant: Variant) -> VariantDescription:
        each = {
            column.name: score(variant.held_out, slice(i, i + 1))
            for i, column in enumerate(plan.targets if len(plan.targets) > 1 else [])
        }
        return VariantDescription(
            name=variant.name,
            inputs=list(variant.network.encoder.columns),
            hidden_nodes=variant.network.hidden_nodes,
            error=variant.held_out.error,
            metrics=score(variant.held_out),
            target_metrics=each or None,
            cost=variant.cost,
        )

    def fit(variant: Variant) -> HeldOutFit:
        answers, truth = (
            problem.targets.decode(variant.held_out.sums),
            actual[variant.held_out.rows],
        )
        if is_classes:
            confusion = np.zeros((answers.shape[1],) * 2, int)
            np.add.at(confusion, (truth[:, 0].astype(int), answers.argmax(axis=1)), 1)
            levels, counts = plan.targets[0].rule.levels, confusion.tolist()
            return HeldOutFit(
                variant=variant.name, rows=len(truth), classes=levels, confusion=counts
            )
        step = -(-len(truth) // 300)
        samples = [
            TargetFit(target=column.name, actual=a[::step].tolist(), predicted=p[::step].tolist())
            for column, a, p in zip(plan.targets, truth.T, answers.T, strict=True)
        ]
        return HeldOutFit(variant=variant.name, rows=len(samples[0].actual), samples=samples)

    random = np.random.default_rng(0)
    description = ModelDescription(
        task=plan.task,
        targets=[column.name for column in plan.targets],
        classes=plan.targets[0].rule.levels if is_classes else None,
        rows=plan.rows,
        inputs=[_describe_input(column) for column in plan.inputs],
        left_out=plan.left_out,
        variants=[describe(variant) for variant in variants],
        baseline=score(baseline),
        warnings=warnings,
    )
    return Model(
        description,
        report,
        [column.rule for column in plan.inputs],
        [column.rule for column in plan.targets],
        problem.targets,
        {variant.name: variant.network for variant in variants},
        reference_rows=np.array([random.choice(column.values, 256) for column in plan.inputs]),
        fits={variant.name: fit(variant) for variant in variants},
    )


def _describe_input(column: Column) -> InputDescription:
    rule, known = column.rule, column.values[~np.isnan(column.values)]
    shared = {
        "name": column.name,
        "type": rule.kind,
        "had_missing": len(known) < len(column.values),
    }
    if rule.kind == "category":
        typical = rule.levels[np.bincount(known.astype(np.intp)).argmax()]
        return InputDescription.model_validate(shared | {"levels": rule.levels, "typical": typical})
    sample = np.sort(known[:: max(1, len(known) // 10_000)])
    median = float(sample[len(sample) // 2])
    typical = rule.write_time(median) if rule.kind == "datetime" else median
    return InputDescription.model_validate(
        shared | {"minimum": known.min(), "maximum": known.max(), "typical": typical}
    )
