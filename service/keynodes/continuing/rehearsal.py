"""The rows that a continued model learns from: the earlier ones, the new, then any synthetic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from keynodes.arrays import Indices
from keynodes.continuing.objective import with_usual, within_bounds
from keynodes.continuing.stacking import stack, unrepeated
from keynodes.continuing.synthetic_rows import synthetic_rows
from keynodes.continuing.terms import Terms, agree_terms
from keynodes.errors import InputError
from keynodes.inference.evaluation import evaluate
from keynodes.inference.fitted import FittedTable
from keynodes.inference.predictor import Predictor
from keynodes.limits import Limits
from keynodes.options import TrainingOptions
from keynodes.options.algorithm import Algorithm
from keynodes.planning import Plan
from keynodes.planning.copies import find_originals
from keynodes.planning.inputs import with_numeric
from keynodes.planning.inspection import blanked, describe_cells, impossible_cells, plan_as_it_is
from keynodes.planning.objective import counted_rows
from keynodes.planning.table import plan_table
from keynodes.tables import Table, read_cells
from keynodes.tables.names import counted, listed
from keynodes.training.backtest import with_backtest_rows
from keynodes.training.folds import Fold, WatchedFold
from keynodes.training.problem import PARTS, Problem, build_problem

_FEWEST_SYNTHETIC, _MOST_SYNTHETIC, _MOST_CELLS = 200, 20_000, 10_000_000
_CHECKED_SYNTHETIC = 2_000
_FAMILIAR, _JUDGED_ROWS = 0.81, 5_000  # times the held-out loss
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
            return with_backtest_rows(problem, plan)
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
    options, warnings = terms.options, terms.warnings
    whole, batches = _stack_learned(tables, terms)
    if not is_check:
        whole, batches, notes = _without_impossible_cells(whole, batches, table, options)
        warnings = warnings + notes
    compared = [one for one in whole.columns if all(one.name in part for part in tables)]
    *earlier, new = unrepeated(compared, batches)
    whole, stored = whole.take(np.concatenate([*earlier, new])), sum(map(len, earlier))

    gone, is_familiar = previous.description.rows - stored, False
    if gone > _UNCOUNTED * previous.description.rows:
        if not is_check:
            is_familiar = _seems_learned(previous, whole.take(np.arange(stored, whole.rows)))
        most = max(_CHECKED_SYNTHETIC if is_check else _MOST_SYNTHETIC, len(new))
        count = min(gone, most, _MOST_CELLS // len(previous.rules))
        count = max(count, _FEWEST_SYNTHETIC, 2 * previous.loss.classes)
        whole = _with_synthetic_rows(whole, previous, count, terms)
        terms = terms.without_earlier_rows(previous)
    else:
        gone = 0
    if repeats := len(batches[-1]) - len(new):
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


def _stack_learned(tables: Sequence[Table], terms: Terms) -> tuple[Table, list[Indices]]:
    """All the tables as one, and the rows of each that can be learned from."""
    whole, options, batches, start = stack(tables, terms.rules), terms.options, [], 0
    for table in tables:
        rows = np.arange(start, start := start + table.rows)
        if options.weight is not None and options.weight not in table:
            whole = with_usual(whole, options.weight, rows)
        part = whole.take(rows)
        is_known = ~np.any([np.isnan(part[name].values) for name in options.targets], axis=0)
        try:
            batches.append(rows[counted_rows(part, options, np.flatnonzero(is_known), [])])
        except InputError as error:  # the new table has been checked
            raise InputError(f"In a dataset that the earlier model learned from: {error}") from None
    return whole, batches


def _without_impossible_cells(
    whole: Table, batches: list[Indices], new: Table, options: TrainingOptions
) -> tuple[Table, list[Indices], list[str]]:
    """Judged among all the rows. Those of earlier tables have been named before."""
    rows, first = np.concatenate(batches), whole.rows - new.rows
    learned = whole.take(rows)
    inputs, targets = (
        [learned[n] for n in names or ()] for names in (options.inputs, options.targets)
    )
    exposure = None if options.exposure is None else learned[options.exposure]
    originals = find_originals(inputs, targets, exposure)
    found = impossible_cells(inputs, targets, exposure, originals, options)
    cells = {name: rows[places] for name, places in found.items()}
    lost = [row for one in targets for row in cells.get(one.name, ())]

    def number(row: int) -> int | None:
        return new.row_number(row - first) if row >= first else None

    batches = [batch[~np.isin(batch, lost)] for batch in batches]
    return blanked(whole, cells), batches, describe_cells(whole, cells, number)


def _seems_learned(previous: FittedTable, rows: Table) -> bool:
    """Whether the model knows these rows better than it knew those that were held out from it."""
    if not rows.rows or any(one.name not in rows for one in previous.description.request_columns):
        return False
    cells = read_cells(rows.take(np.arange(0, rows.rows, -(-rows.rows // _JUDGED_ROWS))))
    try:
        now = evaluate(previous, Predictor(previous), cells).variants[0]
    except InputError:  # such as a class that it never saw
        return False
    before = previous.description.variants[0]
    return bool(now.error < _FAMILIAR**previous.loss.error_power * before.error)


def _with_synthetic_rows(real: Table, previous: FittedTable, count: int, terms: Terms) -> Table:
    options = terms.options
    synthetic = synthetic_rows(previous, count, np.random.default_rng(options.seed))
    columns = {column.name: column for column in synthetic.columns}
    if not previous.loss.classes:
        for name in options.targets:
            columns[name] = within_bounds(columns[name], options)
    # Every row must have a group or a time, though a synthetic row's is never used to split.
    if (split := options.validation.column) is not None and split not in synthetic:
        columns[split] = real[split].take(np.arange(count) % real.rows)
    whole = stack([real, Table(count, tuple(columns.values()))], terms.rules)
    for name in filter(None, [options.weight, options.exposure]):
        if name not in synthetic:
            whole = with_usual(whole, name, np.arange(real.rows, whole.rows))
    return whole
