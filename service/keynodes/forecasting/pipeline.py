"""The road from a table of series to a forecasting model."""

from functools import partial

from keynodes.forecasting import origins
from keynodes.forecasting.backtest import Backtest
from keynodes.forecasting.planning import ForecastPlan
from keynodes.forecasting.problem import build_problem, choose_budget, forecast_recipes
from keynodes.forecasting.setup import FittedForecast, ForecastSetup, History
from keynodes.key_nodes.extraction import extract
from keynodes.key_nodes.report import write_report
from keynodes.key_nodes.variants import make_variants
from keynodes.options import TrainingOptions
from keynodes.results.description import (
    InputDescription,
    Metrics,
    ModelDescription,
    VariantDescription,
)
from keynodes.results.report import KeyNodeReport
from keynodes.training.auto import fit_committee
from keynodes.training.run import Run

_MOST_NAMED = 5


def train_forecast(plan: ForecastPlan, options: TrainingOptions, run: Run) -> FittedForecast:
    algorithm, random = options.algorithm, run.random()
    budget = choose_budget(algorithm, options.effort)
    sample = origins.draw(plan.panel, plan.layout, budget.rows, random)
    folds, serving = (
        split(plan.panel, sample, plan.layout, budget.members, random)
        for split in (origins.rolling_folds, origins.serving_folds)
    )
    backtest = Backtest(plan, sample, folds, run)
    problem = build_problem(backtest.features, backtest.y, algorithm, folds, serving)
    recipes = forecast_recipes(problem, algorithm, options.effort)
    path = extract(problem, partial(fit_committee, problem, recipes, run), plan.key_nodes, run)
    report, variants = write_report(path), make_variants(path, run)

    loss = problem.targets.loss
    evaluated = {variant.name: backtest.evaluate(variant, loss) for variant in variants}
    baseline, warnings = backtest.baseline(variants[0].held_out.rows), list(plan.warnings)
    if evaluated["full"][1].metrics["mase"] > baseline["mase"] > 0:
        warnings.append("In validation, the model did worse than the seasonal naive forecast.")
    if path.is_cut_short:
        warnings.append("The time limit was reached, so this is the best model found until then.")
    described = {name: description for name, (_, description) in evaluated.items()}
    change = backtest.error_change(variants[0].held_out.rows) if "key" in described else None
    served = {"finding": _finding(report, described, baseline), "error_change": change}
    report = _in_target_units(report, described).model_copy(update=served)
    description = ModelDescription(
        task="forecasting",
        targets=[plan.targets[0].name],
        classes=None,
        rows=plan.rows,
        inputs=[_describe_input(plan, name) for name in backtest.features.names],
        left_out=plan.left_out,
        variants=list(described.values()),
        baseline=baseline,
        warnings=warnings,
    )
    setup = ForecastSetup(
        clock=plan.panel.clock,
        layout=plan.layout,
        series_rule=plan.series_rule,
        is_never_negative=plan.is_never_negative,
        calibrations={name: calibration for name, (calibration, _) in evaluated.items()},
        history=History.of(plan.panel, plan.layout),
        gaps=plan.panel.gaps,
        autoregression=backtest.autoregression,
    )
    networks = {variant.name: variant.network for variant in variants}
    return FittedForecast(description, report, [plan.targets[0].rule], loss, networks, setup)


def _finding(
    report: KeyNodeReport, variants: dict[str, VariantDescription], baseline: Metrics
) -> str:
    """Nobody measures a lag, so this names what matters instead of what can be saved."""
    names = report.key_nodes or report.threshold_nodes
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    which = "With only those" if report.key_nodes else "With all inputs"
    mase = variants["key" if report.key_nodes else "full"].metrics["mase"]
    return (
        f"The forecast rests mostly on {', '.join(names[:_MOST_NAMED])}{more}. {which} its MASE "
        f"is {mase:.2f}, and the seasonal naive forecast's is {baseline['mase']:.2f}."
    )


def _in_target_units(
    report: KeyNodeReport, variants: dict[str, VariantDescription]
) -> KeyNodeReport:
    """Extraction scored the network alone, in each window's scale. These are the variants'."""
    rounds = [
        one.model_copy(update={"validation_error": variants[one.variant].error})
        for one in report.rounds
    ]
    if checks := report.verification:
        unit = variants["full"].error / (checks.original or 1)
        scaled = {name: unit * error for name, error in checks.model_dump().items()}
        served = {"original": variants["full"].error, "retrained": variants["key"].error}
        checks = checks.model_copy(update=scaled | served)
    return report.model_copy(update={"rounds": rounds, "verification": checks})


def _describe_input(plan: ForecastPlan, name: str) -> InputDescription:
    for one in plan.layout.covariates:
        if one.rule.name == name:
            levels, (low, high) = one.rule.levels or None, one.range or (None, None)
            return InputDescription(
                name=name, type=one.rule.kind, levels=levels, minimum=low, maximum=high
            )
    return InputDescription(name=name, type="number")
