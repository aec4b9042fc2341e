"""The rows that a continued model learns from: the earlier ones, the new, then any synthetic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from keynodes.continuing.stacking import stack, unrepeated
from keynodes.continuing.synthetic_rows import synthetic_rows
from keynodes.continuing.terms import Terms, agree_terms
from keynodes.inference.fitted import FittedTable
from keynodes.inference.predictor import predict_once
from keynodes.limits import Limits
from keynodes.options import TrainingOptions
from keynodes.options.algorithm import Algorithm
from keynodes.planning import Plan
from keynodes.planning.copies import find_originals
from keynodes.planning.inputs import with_numeric
from keynodes.planning.inspection import blanked, describe_cells, impossible_cells, plan_as_it_is
from keynodes.planning.table import plan_table
from keynodes.tables import Column, Reader, Table, read_cells
from keynodes.tables.names import counted, listed
from keynodes.training.backtest import with_backtest_rows
from keynodes.training.folds import Fold, WatchedFold
from keynodes.training.problem import PARTS, Problem, build_problem

_FEWEST_SYNTHETIC, _MOST_SYNTHETIC, _MOST_CELLS = 200, 20_000, 10_000_000
_CHECKED_SYNTHETIC = 2_000
_FAMILIAR, _JUDGED_ROWS = 0.9, 5_000  # times the held-out error
_UNCOUNTED = 0.02  # of the earlier rows: other inputs may make a few more of them equal


@dataclass(frozen=True)
class Rehearsal:
    previous: FittedTable
    plan: Plan
    new_rows: range  # those before are earlier rows, and those after are synthetic
    gone: int  # earlier rows that the synthetic ones stand for
    is_familiar: bool  # the new rows may be among those, so synthetic rows may give them away

    def build_problem(
        self, algorithm: Algorithm, members: int, random: np.random.Generator
    ) -> Problem:
        """Synthetic rows never score a model: they have no noise, and are not the truth."""
        plan, real = self.plan, np.arange(self.new_rows.stop)
        problem = build_problem(plan, algorithm, members, random)
        if not self.gone:
            return problem
        real_plan = replace(
            plan,
            targets=[column.take(real) for column in plan.targets],
            inputs=[plan.inputs[0].take(real)],
            groups=None if plan.groups is None else plan.groups[real],
            times=None if plan.times is None else plan.times[real],
            originals=None if plan.originals is None else plan.originals[real],
            objective=plan.objective.take(real),
            levels=[],
        )
        split, synthetic = (
            build_problem(real_plan, algorithm, members, random),
            range(len(real), plan.rows),
        )
        scoring = serving = [_mixed(fold, synthetic, random) for fold in split.serving_folds]
        if self.is_familiar:
            scoring = split.folds
        elif split.serving_folds is not split.folds:
            scoring = [_mixed(fold, synthetic, random) for fold in split.folds]
        return with_backtest_rows(replace(problem, folds=scoring, serving_folds=serving), plan)

    def describe(self, model: FittedTable) -> FittedTable:
        """Count the rows that are gone, and keep their ranges, in place of the synthetic ones."""
        if not self.gone:
            return model
        inputs, earlier = [], {one.name: one for one in self.previous.description.inputs}
        for new in model.description.inputs:
            old = earlier.get(new.name, new)
            ends = [end for one in (old, new) for end in (one.minimum, one.maximum)]
            if len(known := [end for end in ends if end is not None]) == len(ends):
                new = new.model_copy(update={"minimum": min(known), "maximum": max(known)})
            inputs.append(new)
        pinned = self.plan.key_nodes.keep if self.plan.key_nodes.extract else []
        warning = (
            f"Of the rows that the earlier model learned from, {self.gone:,} are not stored. "
            "Made-up rows that it labelled stood in for them, so some accuracy may be lost there. "
            f"Metrics and key nodes rest on the {counted(self.new_rows.stop, 'real row')} alone"
            + (f", with {listed(pinned)} pinned." if pinned else ".")
        )
        update = {
            "rows": self.new_rows.stop + self.gone,
            "inputs": inputs,
            "warnings": [*model.description.warnings, warning],
        }
        return replace(model, description=model.description.model_copy(update=update))


def _mixed(real: Fold, synthetic: range, random: np.random.Generator) -> Fold:
    """Some synthetic rows help to decide when training stops, or only the new rows would count."""
    watched, taught = np.split(random.permutation(synthetic), [len(synthetic) // PARTS])
    training = random.permutation(np.concatenate([real.training, taught]))
    return WatchedFold.of(training, real.held_out, np.concatenate([real.stopping, watched]))


def plan_continuing(
    table: Table, options: TrainingOptions, limits: Limits, previous: FittedTable
) -> Plan:
    """A few synthetic rows stand for the earlier tables, so new rows may be of one class."""
    rehearsal = rehearse(table, options, limits, previous, (), is_check=True)
    return replace(rehearsal.plan, warnings=agree_terms(table, options, previous).warnings)


def rehearse(
    table: Table,
    options: TrainingOptions,
    limits: Limits,
    previous: FittedTable,
    earlier_tables: Sequence[Table],
    *,
    is_check: bool = False,
) -> Rehearsal:
    """A check only looks for mistakes in the job, and is quick."""
    table = with_numeric(table, options)
    terms, tables = agree_terms(table, options, previous), [*earlier_tables, table]
    whole, notes = stack(tables, terms.rules), list[str]()
    if not is_check:
        whole, notes = _without_impossible_cells(whole, tables, terms)
    is_known = ~np.any([np.isnan(whole[rule.name].values) for rule in previous.target_rules], 0)
    batches = np.split(np.arange(whole.rows), np.cumsum([one.rows for one in earlier_tables]))
    compared = [one for one in whole.columns if all(one.name in part for part in tables)]
    *earlier, new = unrepeated(compared, [rows[is_known[rows]] for rows in batches])
    whole, stored = whole.take(np.concatenate([*earlier, new])), sum(map(len, earlier))

    gone, warnings, options = (
        previous.description.rows - stored,
        terms.warnings + notes,
        terms.options,
    )
    is_familiar = False
    if gone > _UNCOUNTED * previous.description.rows:
        is_familiar = _seems_learned(previous, whole.take(np.arange(stored, whole.rows)))
        most = min(
            max(_CHECKED_SYNTHETIC if is_check else _MOST_SYNTHETIC, len(new)),
            _MOST_CELLS // len(previous.rules),
        )
        count = max(min(gone, most), _FEWEST_SYNTHETIC, 2 * previous.loss.classes)
        synthetic = synthetic_rows(previous, count, np.random.default_rng(options.seed))
        whole = stack([whole, _with_validation(synthetic, whole, options)], terms.rules)
        terms = terms.without_earlier_rows(previous)
    else:
        gone = 0
    if repeats := int(is_known[batches[-1]].sum()) - len(new):
        warnings.append(f"Counted once: {counted(repeats, 'row')} that an earlier dataset has too.")
    if is_check:
        plan = plan_table(whole, terms.options, limits)
    else:
        plan = plan_as_it_is(
            whole, terms.options, limits, terms.inherited, whole.rows - stored - len(new)
        )
    if terms.inherited:
        plan = replace(plan, is_validation_inferred=previous.description.validation_inferred)
    plan = replace(plan, left_out=plan.left_out | terms.left_out, warnings=warnings + plan.warnings)
    return Rehearsal(previous, plan, range(stored, stored + len(new)), gone, is_familiar)


def _seems_learned(previous: FittedTable, rows: Table) -> bool:
    """Whether the model knows these rows better than it knew those that were held out from it."""
    if not rows.rows or any(rule.name not in rows for rule in previous.rules):
        return False
    rows = rows.take(np.arange(0, rows.rows, -(-rows.rows // _JUDGED_ROWS)))
    answer, full = predict_once(previous, rows, "full"), previous.description.variants[0]
    if answer.probabilities is None:
        actual = np.column_stack([rows[rule.name].values for rule in previous.target_rules])
        misses = (np.reshape(answer.predictions, actual.shape) - actual) / previous.loss.scales
    else:
        rule = previous.target_rules[0]
        actual = Reader([rule]).read(read_cells(rows), [rule.name])[0].T
        misses = (answer.probabilities - (actual == range(len(rule.levels)))) / np.sqrt(2)
    squared = np.mean((misses**2).sum(axis=1))
    error = np.sqrt(squared) if previous.loss.classes else previous.loss.error(squared)
    return bool(error < _FAMILIAR * full.error)


def _without_impossible_cells(
    whole: Table, tables: Sequence[Table], terms: Terms
) -> tuple[Table, list[str]]:
    """Judged among all the rows. Those of earlier tables have been named before."""
    targets = [whole[name] for name in terms.options.target]
    known = np.flatnonzero(~np.any([np.isnan(column.values) for column in targets], axis=0))
    targets = [column.take(known) for column in targets]
    inputs = [whole[name].take(known) for name in terms.options.inputs or ()]
    found = impossible_cells(inputs, targets, find_originals(inputs, targets), terms.options)
    cells, first = {name: known[rows] for name, rows in found.items()}, whole.rows - tables[-1].rows

    def number(row: int) -> int | None:
        return tables[-1].row_number(row - first) if row >= first else None

    return blanked(whole, cells), describe_cells(whole, cells, number)


def _with_validation(synthetic: Table, real: Table, options: TrainingOptions) -> Table:
    """Every row must have a group or a time, though a synthetic row's is never used to split."""
    name = options.validation.column
    if name is None or name in synthetic:
        return synthetic
    borrowed: Column = real[name].take(np.arange(synthetic.rows) % real.rows)
    return Table(synthetic.rows, (*synthetic.columns, borrowed))
