"""The road from a table to a model: plan, encode, train and extract, report, assemble."""

from collections.abc import Sequence
from functools import cache, partial

from threadpoolctl import ThreadpoolController

from keynodes.continuing.rehearsal import Rehearsal, plan_continuing, rehearse
from keynodes.continuing.terms import continuable
from keynodes.continuing.warm_members import add_warm_members, can_warm_start
from keynodes.encoding.derivations import DerivedInput
from keynodes.forecasting.pipeline import train_forecast
from keynodes.forecasting.planning import ForecastPlan, plan_series
from keynodes.inference.fitted import FittedTable
from keynodes.key_nodes.extraction import extract
from keynodes.key_nodes.path import EliminationPath
from keynodes.key_nodes.report import write_report
from keynodes.key_nodes.variants import make_variants
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.model.assembly import assemble
from keynodes.model.diagnosis import diagnose, lost_to_time, score_baseline
from keynodes.model.model import Model
from keynodes.monitor import Monitor
from keynodes.options import TrainingOptions
from keynodes.planning import Plan
from keynodes.planning.inputs import with_numeric
from keynodes.planning.inspection import plan_training
from keynodes.planning.objective import refuse_for_forecasts
from keynodes.planning.table import plan_table
from keynodes.tables import Table
from keynodes.training.auto import count_folds, train_committee
from keynodes.training.backtest import with_backtest_rows
from keynodes.training.derived.search import add_derived_inputs
from keynodes.training.link_choice import choose_link
from keynodes.training.problem import Problem, build_problem
from keynodes.training.run import Run, Threads
from keynodes.training.sizing import check_network_size

_blas = cache(ThreadpoolController)


def plan(
    table: Table,
    options: TrainingOptions,
    *,
    limits: Limits = DEFAULT_LIMITS,
    previous: Model | None = None,
) -> Plan:
    """Settle the task and the columns. Raises `InputError` for any mistake that they reveal."""
    if previous is not None:
        planned = plan_continuing(table, options, limits, continuable(previous))
    elif options.is_forecast:
        refuse_for_forecasts(options)
        planned = plan_series(with_numeric(table, options), options)
    else:
        planned = plan_table(table, options, limits)
    check_network_size(planned, options, limits)
    return planned


def train(
    table: Table,
    options: TrainingOptions,
    *,
    monitor: Monitor | None = None,
    threads: Threads = None,
    limits: Limits = DEFAULT_LIMITS,
    previous: Model | None = None,
    earlier_tables: Sequence[Table] = (),
) -> Model:
    """Train a model. The same table, options and seed give the same one, on any `threads`.

    `previous` is a model to continue, and `earlier_tables` those that it learned from, if known.
    """
    run = Run(monitor or Monitor(), options.seed, options.time_limit_seconds, threads)
    with _blas().limit(limits=1):
        if previous is not None:
            rehearsal = rehearse(table, options, limits, continuable(previous), earlier_tables)
            check_network_size(rehearsal.plan, options, limits)
            return Model.of(_continue(rehearsal, options, run))
        planned, algorithm = plan(table, options, limits=limits), options.algorithm
        if isinstance(planned, ForecastPlan):
            return Model.of(train_forecast(planned, options, run))
        planned = plan_training(table, planned, options, limits)
        folds = count_folds(algorithm, options.effort, planned.rows)
        problem = build_problem(planned, algorithm, folds, run.random())
        problem = with_backtest_rows(problem, planned)
        return Model.of(_conclude(planned, _extract(planned, problem, options, run), run))


def _continue(rehearsal: Rehearsal, options: TrainingOptions, run: Run) -> FittedTable:
    planned, algorithm = rehearsal.plan, options.algorithm
    members = count_folds(algorithm, options.effort, planned.rows)
    has_warm_members = can_warm_start(rehearsal.previous, algorithm)
    if has_warm_members and options.effort == "fast":  # the old network replaces all but one
        members = 1
    problem = rehearsal.build_problem(algorithm, members, run.random())
    if rehearsal.gone:  # the new rows alone would choose recipes that forget the old ones
        fixed = algorithm.model_copy(update={"portfolio": False})
        options = options.model_copy(update={"algorithm": fixed})
    inherited = rehearsal.previous.networks["full"].encoder.derived_inputs
    path = _extract(planned, problem, options, run, inherited)
    if has_warm_members:
        path = add_warm_members(path, rehearsal, run)
    return rehearsal.describe(_conclude(planned, path, run))


def _extract(
    planned: Plan,
    problem: Problem,
    options: TrainingOptions,
    run: Run,
    inherited: Sequence[DerivedInput] = (),
) -> EliminationPath:
    problem = choose_link(problem, planned, options.algorithm, run)
    problem = add_derived_inputs(problem, planned, options, run, inherited)
    train = partial(train_committee, problem, options.algorithm, options.effort, run)
    return extract(problem, train, planned.key_nodes, run)


def _conclude(planned: Plan, path: EliminationPath, run: Run) -> FittedTable:
    problem, baseline = path.problem, score_baseline(path.problem)
    report, variants = write_report(path), make_variants(path, run)
    best = min((variant.held_out for variant in variants), key=lambda scores: scores.error)
    warnings = planned.warnings + diagnose(problem, best, baseline) + lost_to_time(path)
    return assemble(planned, problem, variants, baseline, report, warnings)
