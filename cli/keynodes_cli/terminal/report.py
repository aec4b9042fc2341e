"""A model as a person reads it: the finding, the inputs that matter, and each variant's error."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from keynodes_cli.terminal.output import (
    RightAligned,
    format_number,
    format_share,
    print_json,
    print_line,
    print_notice,
    print_table,
)

if TYPE_CHECKING:
    from keynodes_client import Client
    from keynodes_client.replies import KeyNodes, Model, Saved, Scored

_MAX_OTHER_INPUTS = 10
_BAR_WIDTH = 20
_UNITLESS_METRICS = ("r2", "accuracy", "auc", "sensitivity", "specificity", "precision")
_NOT_SHOWN = ("brier", "average_precision")  # of two classes, whose table would be too wide


def show_model(client: Client, model: Model, *, as_json: bool) -> None:
    report = client.key_nodes(model)
    if as_json:
        print_json({"model": model, "key_nodes": report})
    else:
        print_report(model, report)


def print_saved(saved: Saved, output: str, *, as_json: bool) -> None:
    if as_json:
        return print_json({**saved, "output": output.encode(errors="replace").decode()})
    variant = f", variant {saved['variant']}" if saved["variant"] else ""
    return print_notice(f"Wrote {output} from {saved['model']}{variant}.")


def print_report(model: Model, report: KeyNodes) -> None:
    targets, rows = ", ".join(model["targets"]), model["rows"]
    if model["positive"] is not None:
        targets += f" (positive: {model['positive']})"
    print_line(
        f"{model['name']}@{model['version']}: {model['task']} of {targets}, from {rows:,} rows"
    )
    print_line()
    print_line(report["finding"])
    print_line()
    _print_inputs(report)
    print_line()
    print_errors(model["variants"], model["baseline"])
    shown = next((one for one in model["variants"] if one["name"] == "key"), model["variants"][0])
    if model["objective"]["decision"]:
        positive, threshold = model["positive"], shown["threshold"]
        print_line()
        print_line(
            f"Under {shown['name']}, a row is {positive} from a probability of {threshold:.3g}."
        )


def _print_inputs(report: KeyNodes) -> None:
    others = [entry["name"] for entry in report["inputs"] if not entry["key"]]
    hidden = set(others[_MAX_OTHER_INPUTS:])
    largest = max((entry["contribution"] for entry in report["inputs"]), default=0) or 1
    print_table(
        ["input", "key node", "chosen", "contribution", "", "substitutes"],
        [
            [
                entry["name"],
                "yes" if entry["key"] else None,
                format_share(entry["selection_frequency"]),
                RightAligned(f"{entry['contribution']:.1%}"),
                "#" * round(_BAR_WIDTH * entry["contribution"] / largest),
                ", ".join(entry["substitutes"]),
            ]
            for entry in report["inputs"]
            if entry["name"] not in hidden
        ],
    )
    if hidden:
        print_line(f"and {len(hidden):,} more")


def print_errors(variants: Sequence[Scored], baseline: dict[str, float]) -> None:
    names = list(variants[0]["metrics"] if variants else baseline)
    if "sensitivity" in names:
        names = [name for name in names if name not in _NOT_SHOWN]

    def formatted(metrics: dict[str, float]) -> list[RightAligned]:
        return [
            RightAligned(f"{metrics[name]:z.4f}")
            if name in _UNITLESS_METRICS and name in metrics
            else format_number(metrics.get(name))
            for name in names
        ]

    rows: list[list[object]] = []
    for variant in sorted(variants, key=lambda variant: -len(variant["inputs"])):
        cost = variant.get("cost")
        cost_cell = None if cost is None else RightAligned(f"{cost:,.15g}")
        rows.append(
            [variant["name"], len(variant["inputs"]), cost_cell, *formatted(variant["metrics"])]
        )
    rows.append(["baseline", None, None, *formatted(baseline)])
    print_table(["variant", "inputs", "cost", *names], rows)
