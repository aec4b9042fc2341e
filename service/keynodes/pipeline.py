"""The road from a table to a model: plan, encode, train and extract, report, assemble."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from keynodes.diagnosis import doubts, score_baseline
from keynodes.forecasting.pipeline import plan_forecast, train_forecast
from keynodes.key_nodes.extraction import Extraction
from keynodes.key_nodes.findings import write_report
from keynodes.key_nodes.variants import make_variants
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.models.assembly import assemble
from keynodes.models.model import Model
from keynodes.monitor import Monitor
from keynodes.options import TrainingOptions
from keynodes.planning import Plan, plan_table
from keynodes.tables import Table, read_table
from keynodes.training.auto import committee_size, compose_committee
from keynodes.training.problem import pose
from keynodes.training.run import Run, Threads

_blas = cache(ThreadpoolController)


def plan(
    table: Table,
    options: TrainingOptions,
    *,
    limits: Limits = DEFAULT_LIMITS,
    previous: Model | None = None,
) -> Plan:
    """Settle the task and the columns. Raises `InputError` for any mistake that they reveal."""
    if options.is_forecast:
        return plan_forecast(table, options, limits)
    return plan_table(table, options, limits)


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
    """Train a model. The same table, options and seed give the same one, on any `threads`."""
    run = Run(monitor or Monitor(), options.seed, options.time_limit_seconds, threads)
    with _blas().limit(limits=1):
        if options.is_forecast:
            return train_forecast(table, options, limits, run)
        planned, algorithm = plan(table, options, limits=limits), options.algorithm
        members, reserves = committee_size(algorithm, options.effort, planned.rows)
        problem = pose(planned, algorithm, members, run.random(), reserves)
        baseline = score_baseline(problem)
        recipes = compose_committee(problem, algorithm, options.effort, run)
        extraction = Extraction(problem, recipes, planned.key_nodes, run)
        extraction.run()
        report, variants = write_report(extraction), make_variants(extraction, run)
        best = min((variant.held_out for variant in variants), key=lambda scores: scores.error)
        warnings = planned.warnings + doubts(problem, best, baseline)
        if extraction.is_cut_short:
            warnings.append(
                "The time limit was reached, so this is the best model found until then."
            )
        return assemble(planned, problem, variants, baseline, report, warnings)


def compile_kernels() -> None:
    """Compile every kernel, or load it from the cache, by training and asking a tiny model."""
    x = np.linspace(0, 1, 20)
    columns = {"x": x, "level": ["a", "b"] * 10, "y": x > 0.5}
    options = {"target": "y", "effort": "fast", "algorithm": {"epochs": 1}}
    model = train(read_table(columns), TrainingOptions.model_validate(options), threads=1)
    model.predict(columns, explain=True)
