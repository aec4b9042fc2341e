"""The flags that stand for a job's fields."""

import argparse
import json
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from keynodes_cli.arguments import without_unset

if TYPE_CHECKING:
    from keynodes_client.options import JobOptions


_MISTAKES = ("false_negative", "false_positive")


def add_job_flags(parser: argparse.ArgumentParser) -> None:
    def columns(add: Callable[..., object], flag: str, summary: str, **more: object) -> None:
        add(flag, nargs="+", action="extend", metavar="COLUMN", help=summary, **more)

    add = parser.add_argument_group("the job").add_argument
    add(
        "--target",
        required=True,
        action="append",
        metavar="COLUMN",
        help="the column to predict; repeat it for several numbers",
    )
    add("--model", metavar="NAME", help="its name (default: from the file and the target)")
    add("--task", choices=["regression", "classification", "forecasting"])
    add("--effort", choices=["fast", "balanced", "best"], help="default: balanced")
    columns(add, "--inputs", "use exactly these columns")
    columns(add, "--ignore", "leave these columns out")
    columns(add, "--categorical", "read these columns as categories")
    columns(add, "--numeric", "read these columns as quantities")
    add("--keep-outliers", action="store_const", const=True, help="learn from impossible cells too")
    add("--shuffle", action="store_const", const=True, help="the rows are independent")
    add("--validation-group", metavar="COLUMN", help="rows that share its value stay together")
    add("--validation-time", metavar="COLUMN", help="validate on later rows")
    add(
        "--seed",
        type=int,
        metavar="N",
        help="the same seed gives the same model on one kind of processor",
    )
    add("--time-limit", type=float, metavar="SECONDS", help="then keep the best so far")
    add("--continue-from", metavar="MODEL", help="go on training this model")
    add(
        "--algorithm",
        type=_setting,
        action="append",
        metavar="FIELD=VALUE",
        help="such as preset=improved or hidden_nodes=8; may be repeated",
    )
    add("--webhook-url", metavar="URL", help="told when the job ends")
    add("--no-wait", action="store_true", help="print the job's id and leave it to the service")

    add = parser.add_argument_group("weights, counts and amounts").add_argument
    add("--weight", metavar="COLUMN", help="the rows' weights")
    add("--loss", choices=["auto", "squared", "absolute", "quantile", "poisson", "tweedie"])
    add("--quantile", type=float, metavar="SHARE", help="the level, under --loss quantile")
    add("--tweedie-power", type=float, metavar="POWER", help="between 1 and 2 (default: 1.5)")
    add("--exposure", metavar="COLUMN", help="multiplies the prediction, under poisson or tweedie")
    add("--bounds", type=_bound, nargs=2, metavar=("LOW", "HIGH"), help="each a number, or none")

    group = parser.add_argument_group("deciding between two classes")
    group.add_argument("--positive", metavar="LABEL", help="the class that is looked for")
    add = group.add_mutually_exclusive_group().add_argument
    add("--sensitivity", type=float, metavar="SHARE", help="of the positive rows, to catch")
    add("--precision", type=float, metavar="SHARE", help="of the alarms, that must be right")
    add("--decision-threshold", type=float, metavar="P", help="call a row positive from here up")
    add(
        "--mistake-costs",
        type=float,
        nargs=2,
        metavar=("MISS", "ALARM"),
        help="of a false negative and of a false positive",
    )

    add = parser.add_argument_group("key nodes").add_argument
    add("--extract", action=argparse.BooleanOptionalAction, help="default: yes, unless fast")
    add("--tolerance", type=float, metavar="SHARE", help="error to give up for fewer inputs")
    add("--threshold", type=float, metavar="SHARE", help="of the contribution, for the first cut")
    add("--sizes", type=int, nargs="+", action="extend", metavar="K", help="also train top-K")
    columns(add, "--keep", "never drop these inputs")
    add(
        "--cost",
        type=_cost,
        action="append",
        metavar="COLUMN=COST",
        help="what measuring it costs (default: 1); may be repeated",
    )
    add(
        "--group",
        nargs="+",
        action=_Group,
        metavar=("NAME=COST", "COLUMN"),
        help="columns that are measured for one price; may be repeated",
    )
    add("--budget", type=float, metavar="COST", help="also train the best set within this cost")

    add = parser.add_argument_group("forecasting").add_argument
    add("--time", metavar="COLUMN", help="the column of times")
    add("--horizon", type=int, metavar="STEPS", help="how far to forecast")
    add("--series", metavar="COLUMN", help="tells several series apart")
    columns(add, "--covariates", "columns whose values are known ahead")
    add("--gaps", choices=["missing", "zero"], help="what a time with no row means")


def job_options(options: argparse.Namespace) -> JobOptions:
    fields = without_unset(
        model=options.model,
        task=options.task,
        effort=options.effort,
        inputs=options.inputs,
        ignore=options.ignore,
        categorical=options.categorical,
        numeric=options.numeric,
        keep_outliers=options.keep_outliers,
        weight=options.weight,
        loss=options.loss,
        quantile=options.quantile,
        tweedie_power=options.tweedie_power,
        exposure=options.exposure,
        bounds=options.bounds,
        decision=without_unset(
            positive=options.positive,
            sensitivity=options.sensitivity,
            precision=options.precision,
            threshold=options.decision_threshold,
            costs=dict(zip(_MISTAKES, options.mistake_costs or (), strict=False)),
        ),
        validation=without_unset(
            group=options.validation_group, time=options.validation_time, shuffle=options.shuffle
        ),
        seed=options.seed,
        time_limit_seconds=options.time_limit,
        continue_from=options.continue_from,
        algorithm=dict(options.algorithm or ()),
        webhook_url=options.webhook_url,
        key_nodes=without_unset(
            extract=options.extract,
            tolerance=options.tolerance,
            threshold=options.threshold,
            sizes=options.sizes,
            keep=options.keep,
            costs=dict(options.cost or ()),
            groups=options.group,
            budget=options.budget,
        ),
        forecast=without_unset(
            time=options.time,
            horizon=options.horizon,
            series=options.series,
            covariates=options.covariates,
            gaps=options.gaps,
        ),
    )
    return cast("JobOptions", fields)


class _Group(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, options: argparse.Namespace, words: Any, *_: object
    ) -> None:
        try:
            name, cost = _cost(words[0])
        except argparse.ArgumentTypeError:
            parser.error("--group must look like: --group panel=40 sodium urea")
        options.group = [*(options.group or ()), {"name": name, "inputs": words[1:], "cost": cost}]


def _bound(text: str) -> float | None:
    return None if text.lower() == "none" else float(text)


def _setting(text: str) -> tuple[str, object]:
    """The value is JSON, or else a word."""
    field, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("must look like hidden_nodes=8")
    try:
        return field, json.loads(value)
    except ValueError:
        return field, value


def _cost(text: str) -> tuple[str, float]:
    column, _, cost = text.rpartition("=")
    with suppress(ValueError):
        if column:
            return column, float(cost)
    raise argparse.ArgumentTypeError("must look like cement=2.5")
