"""The road from a table of series to a forecasting model."""

from dataclasses import fields, replace

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.forecasting import origins, posing
from keynodes.forecasting.calibration import Calibration, calibrate
from keynodes.forecasting.planning import ForecastPlan, plan_series
from keynodes.forecasting.setup import ForecastSetup, History
from keynodes.forecasting.windows import Reading, read
from keynodes.key_nodes.extraction import Extraction
from keynodes.key_nodes.findings import write_report
from keynodes.key_nodes.variants import Variant, make_variants
from keynodes.limits import Limits
from keynodes.models.description import (
    InputDescription,
    Metrics,
    ModelDescription,
    VariantDescription,
)
from keynodes.models.metrics import regression_metrics
from keynodes.models.model import Model
from keynodes.options import TrainingOptions
from keynodes.planning import Plan
from keynodes.tables import Table
from keynodes.training.run import Run

_SAMPLING = 100  # the purpose of this stream of random numbers


def plan_forecast(table: Table, options: TrainingOptions, limits: Limits) -> Plan:
    return plan_series(table, options)


def train_forecast(table: Table, options: TrainingOptions, limits: Limits, run: Run) -> Model:
    plan, algorithm, random = plan_series(table, options), options.algorithm, run.random(_SAMPLING)
    sample = origins.draw(plan.panel, plan.layout, posing.sample_size(options.effort), random)
    trial = _Trial(plan, sample)
    run.check()
    split = (
        plan.panel,
        sample,
        plan.layout.horizon,
        posing.committee_size(algorithm, options.effort),
    )
    folds, serving = origins.rolling_folds(*split, random), origins.serving_folds(*split, random)
    problem = posing.pose(trial.reading, trial.wanted, algorithm, folds, serving)
    recipes = posing.forecast_recipes(problem, algorithm, options.effort)
    extraction = Extraction(problem, recipes, plan.key_nodes, run)
    extraction.run()
    report, variants = write_report(extraction), make_variants(extraction, run)

    calibrations = {variant.name: trial.calibrate(variant) for variant in variants}
    described = [trial.describe(variant, calibrations[variant.name]) for variant in variants]
    scored = variants[0].held_out.rows
    baseline = trial.score(scored, trial.reading.naive[scored])
    warnings = list(plan.warnings)
    if described[0].metrics["mase"] > baseline["mase"] > 0:
        warnings.append("In validation, the model did worse than the seasonal naive forecast.")
    if extraction.is_cut_short:
        warnings.append("The time limit was reached, so this is the best model found until then.")
    description = ModelDescription(
        task="forecasting",
        targets=[plan.targets[0].name],
        classes=None,
        rows=plan.rows,
        inputs=_describe_inputs(plan, trial.reading),
        left_out=plan.left_out,
        variants=described,
        baseline=baseline,
        warnings=warnings,
    )
    setup = ForecastSetup(
        clock=plan.panel.clock,
        layout=plan.layout,
        series_rule=plan.series_rule,
        is_never_negative=trial.is_never_negative,
        calibrations=calibrations,
        history=History.of(plan.panel, plan.layout),
    )
    networks = {variant.name: variant.network for variant in variants}
    return Model(description, report, [], [plan.targets[0].rule], problem.targets, networks, setup)


class _Trial:
    """The sampled rows beside their outcomes."""

    def __init__(self, plan: ForecastPlan, sample: origins.Sample) -> None:
        self.plan, self.steps = plan, sample.row_steps
        self.outcomes = sample.row_origins + self.steps
        whole = read(plan.layout, plan.panel, sample.origins, sample.steps)
        arrays = {field.name: getattr(whole, field.name) for field in fields(whole)}
        kept = {
            k: v.take(sample.kept, axis=-1) for k, v in arrays.items() if isinstance(v, np.ndarray)
        }
        self.reading = reading = replace(whole, **kept)
        self.is_never_negative = bool(plan.targets[0].values.min() >= 0)
        self.actual = (plan.panel.target[self.outcomes] - reading.level) / reading.scale
        # Cutting wild outcomes short moves no median, and keeps them from ruling squared errors.
        smoothed = reading.smoothed + reading.effects.sum(axis=0)
        misses = (self.actual - smoothed) * (reading.spread > 0)
        self.leash = posing.P["leash"] * float(np.quantile(np.abs(misses), 0.75))
        self.leash = max(self.leash, float(np.quantile(np.abs(misses), 0.97)))
        self.wanted = smoothed + misses.clip(-self.leash, self.leash)

    def smoothed(self, variant: Variant) -> Doubles:
        return self.reading.smoothed_with(variant.network.encoder.columns)

    def calibrate(self, variant: Variant) -> Calibration:
        rows, outputs = variant.held_out.rows, variant.held_out.sums[:, 0].astype(float)
        known = self.steps, self.outcomes, self.actual, self.smoothed(variant)
        return calibrate(self.reading, *known, rows, outputs, self.leash)

    def describe(self, variant: Variant, calibration: Calibration) -> VariantDescription:
        reading, rows = self.reading, variant.held_out.rows
        outputs = variant.held_out.sums[:, 0].astype(float)
        blended = calibration.blend(reading, rows, self.smoothed(variant)[rows], outputs)
        values = reading.level[rows] + reading.scale[rows] * blended
        return VariantDescription(
            name=variant.name,
            inputs=list(variant.network.encoder.columns),
            hidden_nodes=variant.network.hidden_nodes,
            error=variant.held_out.error,
            metrics=self.score(rows, values.clip(0) if self.is_never_negative else values),
            cost=variant.cost,
        )

    def score(self, rows: Indices, values: Doubles) -> Metrics:
        """The MASE is each series' own, averaged. One that the naive forecast never missed has none."""
        panel, scales = self.plan.panel, self.reading.naive_error[rows]
        actual, owners = panel.target[self.outcomes[rows]], panel.owners[self.outcomes[rows]]
        has_scale = scales > 1e-12 * np.abs(actual)
        scaled, owners = np.abs(values - actual)[has_scale] / scales[has_scale], owners[has_scale]
        counts = np.bincount(owners)
        each = np.bincount(owners, scaled)[counts > 0] / counts[counts > 0]
        usual = regression_metrics(values[:, None], actual[:, None])
        mase = float(each.mean()) if len(each) else 0.0
        return {"mase": mase, "rmse": usual["rmse"], "mae": usual["mae"]}


def _describe_inputs(plan: ForecastPlan, reading: Reading) -> list[InputDescription]:
    rules = {column.name: column.rule for column in plan.inputs}
    return [
        InputDescription(name=name, type=rules[name].kind, levels=rules[name].levels or None)
        if name in rules
        else InputDescription(name=name, type="number")
        for name in reading.names
    ]
