"""The road from a table of series to a forecasting model."""

from keynodes.forecasting import origins, posing
from keynodes.forecasting.planning import ForecastPlan
from keynodes.forecasting.setup import FittedForecast, ForecastSetup, History
from keynodes.forecasting.trial import Trial
from keynodes.key_nodes.extraction import extract
from keynodes.key_nodes.findings import write_report
from keynodes.key_nodes.variants import make_variants
from keynodes.options import TrainingOptions
from keynodes.results.description import (
    InputDescription,
    Metrics,
    ModelDescription,
    VariantDescription,
)
from keynodes.results.report import KeyNodeReport
from keynodes.training.run import Run

_MOST_NAMED = 5


def train_forecast(plan: ForecastPlan, options: TrainingOptions, run: Run) -> FittedForecast:
    algorithm, random = options.algorithm, run.random()
    budget = posing.choose_budget(algorithm, options.effort)
    sample = origins.draw(plan.panel, plan.layout, budget.rows, random)
    folds, serving = (
        split(plan.panel, sample, plan.layout, budget.members, random)
        for split in (origins.rolling_folds, origins.serving_folds)
    )
    trial = Trial(plan, sample, run)
    problem = posing.build_problem(trial.reading, trial.wanted, algorithm, folds, serving)
    recipes = posing.forecast_recipes(problem, algorithm, options.effort)
    path = extract(problem, recipes, plan.key_nodes, run)
    report, variants = write_report(path), make_variants(path, run)

    loss = problem.targets.loss
    judged = {variant.name: trial.judge(variant, loss) for variant in variants}
    baseline, warnings = trial.baseline(variants[0].held_out.rows), list(plan.warnings)
    if judged["full"][1].metrics["mase"] > baseline["mase"] > 0:
        warnings.append("In validation, the model did worse than the seasonal naive forecast.")
    if path.is_cut_short:
        warnings.append("The time limit was reached, so this is the best model found until then.")
    report = report.model_copy(update={"finding": _finding(report, judged["full"][1], baseline)})
    description = ModelDescription(
        task="forecasting",
        targets=[plan.targets[0].name],
        classes=None,
        rows=plan.rows,
        inputs=[_describe_input(plan, name) for name in trial.reading.names],
        left_out=plan.left_out,
        variants=[described for _, described in judged.values()],
        baseline=baseline,
        warnings=warnings,
    )
    setup = ForecastSetup(
        clock=plan.panel.clock,
        layout=plan.layout,
        series_rule=plan.series_rule,
        is_never_negative=plan.is_never_negative,
        calibrations={name: calibration for name, (calibration, _) in judged.items()},
        history=History.of(plan.panel, plan.layout),
    )
    networks = {variant.name: variant.network for variant in variants}
    return FittedForecast(description, report, [plan.targets[0].rule], loss, networks, setup)


def _finding(report: KeyNodeReport, full: VariantDescription, baseline: Metrics) -> str:
    """Nobody measures a lag, so this names what matters instead of what can be saved."""
    names = report.key_nodes or report.threshold_nodes
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return (
        f"The forecast rests mostly on {', '.join(names[:_MOST_NAMED])}{more}; its MASE is "
        f"{full.metrics['mase']:.2f}, and the seasonal naive forecast's {baseline['mase']:.2f}."
    )


def _describe_input(plan: ForecastPlan, name: str) -> InputDescription:
    for column in plan.inputs:
        if column.name == name:
            levels = column.rule.levels or None
            return InputDescription(name=name, type=column.rule.kind, levels=levels)
    return InputDescription(name=name, type="number")
