"""Puts a model together from a plan and what was learned on it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.inference import intervals
from keynodes.inference.decoding import decode
from keynodes.inference.fitted import FittedTable
from keynodes.inference.record import Record
from keynodes.inference.reference import make_reference_rows
from keynodes.key_nodes.variants import Variant
from keynodes.network.network import Network
from keynodes.planning import Plan
from keynodes.results.description import InputDescription, ModelDescription, VariantDescription
from keynodes.results.metrics import Scores, Tally, auc
from keynodes.results.report import KeyNodeReport
from keynodes.training.backtest import at_known_level
from keynodes.training.committee import HeldOut
from keynodes.training.problem import Problem

_MOST_SAMPLED_ROWS, _FEWEST_SAMPLED_ROWS, _MOST_CELLS = 4_096, 200, 1_000_000
_FEWEST_SCORES, _MOST_SCORES = 2_000, 10_000  # rows that intervals rest on, where there are as many


def assemble(
    plan: Plan,
    problem: Problem,
    variants: Sequence[Variant],
    baseline: HeldOut,
    report: KeyNodeReport,
    warnings: list[str],
) -> FittedTable:
    importance = {one.name: one.contribution for one in report.inputs}
    scorer = _HeldOutScorer(plan, problem, importance)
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
    description = ModelDescription(
        task=plan.task,
        targets=scorer.names,
        classes=plan.targets[0].rule.levels if problem.targets.classes else None,
        rows=plan.rows,
        inputs=list(_describe_inputs(plan, values, ordered)),
        left_out=plan.left_out,
        variants=[
            VariantDescription(
                name=variant.name,
                inputs=list(variant.network.encoder.columns),
                hidden_nodes=variant.network.hidden_nodes,
                cost=variant.cost,
                **finished[variant.network][2],
            )
            for variant in variants
        ],
        baseline=scorer.tally(baseline.rows, baseline.raw).scores()["metrics"],
        warnings=warnings,
        validation=plan.validation,
        validation_inferred=plan.is_validation_inferred,
    )
    return FittedTable(
        description,
        report,
        [column.rule for column in plan.targets],
        problem.targets.loss,
        {variant.name: finished[variant.network][0] for variant in variants},
        rules=[column.rule for column in plan.inputs],
        records={variant.name: finished[variant.network][1] for variant in variants},
        reference_rows=reference_rows,
        average=scorer.average(),
    )


class _HeldOutScorer:
    """Learns from held-out answers how far each network can be trusted."""

    def __init__(self, plan: Plan, problem: Problem, importance: dict[str, float]) -> None:
        self.problem, self.targets, self.importance = problem, problem.targets, importance
        self.names = [column.name for column in plan.targets]
        self.actual = self.distinct = np.column_stack([column.values for column in plan.targets])
        if problem.source_rows is not None:
            self.actual = self.actual[problem.source_rows]

    def finish(self, network: Network, held_out: HeldOut) -> tuple[Network, Record, Scores]:
        rows, raw, classes = held_out.rows, held_out.raw, self.targets.classes
        scale, raw = self.targets.calibrate(raw, rows)
        network = network.scaled(scale)
        tally = self.tally(rows, raw)
        (first, second, *_), scores = tally.columns(), tally.scores()
        if classes == 2 and raw is not held_out.raw:
            # A served scale keeps the rows' order. Each row's own would rank it by its class.
            scores["metrics"] |= auc(held_out.raw[:, 0], first)
        if classes:
            return network, Record.for_classes(first, second, classes), scores
        record = Record.for_numbers(first, second, self._conformal_scale(network, held_out))
        return network, record, scores

    def tally(self, rows: Indices, raw: Floats) -> Tally:
        tally, step = Tally(self.names), max(1, _MOST_CELLS // raw.shape[1])
        add = tally.add_classes if self.targets.classes else tally.add_numbers
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            add(decode(self.targets.loss, raw[part]), self.actual[rows[part]])
        return tally

    def average(self) -> Doubles:
        if classes := self.targets.classes:
            counts = np.bincount(self.distinct[:, 0].astype(np.intp), minlength=classes)
            return counts / len(self.distinct)
        means: Doubles = self.distinct.mean(axis=0)
        return means

    def _conformal_scale(self, network: Network, held_out: HeldOut) -> intervals.ConformalScale:
        count, problem, encoder = len(held_out.rows), self.problem, network.encoder
        most = min(max(len(self.actual) // 20, _FEWEST_SCORES), _MOST_SCORES)
        most = min(most, max(_MOST_CELLS // len(encoder.columns), 500))
        chosen = np.arange(count)
        if count > most:  # not every so many rows: a table may repeat a pattern
            chosen = np.sort(np.random.default_rng(0).choice(count, most, replace=False))
        rows, raw = at_known_level(problem, network, held_out.rows[chosen], held_out.raw[chosen])
        whole, kept = problem.encoder, set(encoder.columns)
        # Level effects are those that training read, which a row's own target has not touched.
        owners = [*whole.columns, *(feature.column for _, feature in whole.derived)]
        places = np.flatnonzero([name in kept for name in owners])
        inputs = encoder.encode_derived(problem.values[places[:, None], rows])
        features = intervals.ResidualFeatures(network, self.importance, len(rows)).read(inputs)
        misses = np.abs(self.targets.loss.inverse_link(raw) - problem.y[rows])
        return intervals.ConformalScale.fit(features, misses)


def _describe_inputs(plan: Plan, values: Doubles, ordered: Doubles) -> Iterator[InputDescription]:
    had_missing = np.isnan(values.min(axis=1))
    lows, highs = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    medians = ordered[range(len(ordered)), (~np.isnan(ordered)).sum(axis=1) // 2]
    figures = had_missing, lows, highs, np.fmax(medians, lows)
    for column, sample, is_missing, low, high, median in zip(
        plan.inputs, ordered, *(figure.tolist() for figure in figures), strict=True
    ):
        rule = column.rule
        fields: dict[str, Any] = {"minimum": low, "maximum": high, "typical": median}
        if rule.kind == "category":
            counts = np.bincount(sample[sample >= 0].astype(np.intp), minlength=1)
            fields = {"levels": rule.levels, "typical": rule.levels[counts.argmax()]}
        elif rule.kind == "datetime":
            fields["typical"] = rule.write_time(median)
        yield InputDescription(name=rule.name, type=rule.kind, had_missing=is_missing, **fields)
