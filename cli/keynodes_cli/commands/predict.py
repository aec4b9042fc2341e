"""`keynodes predict` and `keynodes forecast`."""

import argparse
import csv
import io
import os
import sys
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keynodes_cli.arguments import Subparsers, add_model, add_read_options, read_options, table_file
from keynodes_cli.errors import CommandError, Exit
from keynodes_cli.session import add_command
from keynodes_cli.terminal.output import format_number, print_json, print_notice, print_table
from keynodes_cli.terminal.report import print_saved

if TYPE_CHECKING:
    from keynodes_client import Client
    from keynodes_client.models import Output
    from keynodes_client.replies import Saved

_MAX_ROWS_SHOWN = 100


def register(subparsers: Subparsers) -> None:
    predict = add_command(subparsers, "predict", _predict, "predict for a file, or for one row")
    predict.usage = "%(prog)s MODEL (FILE | COLUMN=VALUE ...) [options]"
    add_model(predict)
    add = predict.add_argument
    add(
        "table",
        nargs="+",
        action=_FileOrRow,
        metavar="FILE | COLUMN=VALUE",
        help="a table, - for stdin, or one row; an empty VALUE is missing",
    ).required = False  # under --stepwise, nothing may be measured yet
    add("-o", "--output", metavar="FILE", help="write CSV, or Parquet if FILE is so named")
    add("--id-column", metavar="COLUMN", help="copy this column into the output")
    add(
        "--variant",
        help="full, key, budget, top-K or auto (default: the best that the columns allow)",
    )
    add("--interval", type=float, metavar="SHARE", help="add bands that hold this share, as 0.9")
    add("--explain", action="store_true", help="add each input's effect")
    add("--threshold", type=float, metavar="P", help="for two classes: positive from here up")
    add("--no-monitor", dest="monitor", action="store_false", help="keep the rows out of drift")
    add("--row-number", action="store_true", help="number the output's rows as the file's")
    add("--include-columns", action="store_true", help="copy all of the file's columns")
    add("--stepwise", action="store_true", help="answer so far, and say what to measure next")
    add("--stopping", metavar="SETTING", help="under --stepwise: one of the report's settings")
    add_read_options(predict)

    forecast = add_command(subparsers, "forecast", _forecast, "continue a time series")
    add_model(forecast)
    add = forecast.add_argument
    add("--history", type=table_file, metavar="FILE", help="default: the training series")
    add("--future", type=table_file, metavar="FILE", help="the covariates' coming values")
    add("--series", nargs="+", action="extend", metavar="NAME", help="only these (default: all)")
    add("-o", "--output", metavar="FILE", help="write CSV")
    add("--variant", help="full, key or top-K")
    add("--interval", type=float, metavar="SHARE", help="that the bands hold (default: 0.9)")
    add_read_options(forecast)


class _FileOrRow(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, options: argparse.Namespace, words: Any, *_: object
    ) -> None:
        try:
            # A folder's name may hold an equals sign too.
            is_file = len(words) == 1 and ("=" not in words[0] or os.path.isfile(words[0]))  # noqa: PTH113
            options.table = table_file(words[0]) if is_file else _row(words)
        except argparse.ArgumentTypeError as error:
            parser.error(str(error))


def _row(words: list[str]) -> dict[str, str]:
    """The values stay text, which the model reads by each column's own rule."""
    row: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise argparse.ArgumentTypeError(f"give one FILE or only COLUMN=VALUE, not {word!r}")
        if name in row:
            raise argparse.ArgumentTypeError(f"{name!r} is given twice")
        row[name] = value
    return row


def _predict(client: Client, options: argparse.Namespace) -> None:
    model, table, id_column = options.model, options.table, options.id_column
    query = {
        name: getattr(options, name)
        for name in ("variant", "interval", "explain", "threshold", "monitor")
    }
    query["read"] = read_options(options)
    if options.stepwise or options.stopping:
        return _predict_stepwise(client, options, query)
    if not table:
        raise CommandError("Give a FILE, or one row as COLUMN=VALUE.", Exit.USAGE)
    copied = {
        name: getattr(options, name) for name in ("id_column", "row_number", "include_columns")
    }
    if options.json and options.output in (None, "-"):
        if flag := next((name for name, value in copied.items() if value), None):
            flag = flag.replace("_", "-")
            raise CommandError(f"--{flag} is for CSV or Parquet, not for --json.", Exit.USAGE)
        return print_json(client.predict(model, table, **query))
    return _write_output(
        lambda to: client.score(model, table, to, **copied, **query),
        options,
        sources=[table],
        verbatim=[0] if id_column else [],
    )


def _predict_stepwise(client: Client, options: argparse.Namespace, query: dict[str, Any]) -> None:
    if options.output or options.id_column or options.row_number or options.include_columns:
        raise CommandError("--stepwise prints a table, or JSON with --json.", Exit.USAGE)
    table = options.table or {}
    if isinstance(table, dict):
        table = [{name: value or None for name, value in table.items()}]
    reply = client.predict(options.model, table, stepwise=options.stopping or True, **query)
    if options.json:
        return print_json(reply)
    chances = reply.get("probabilities")
    return print_table(
        ["prediction", "probability", "measure next"],
        [
            [
                format_number(answer) if type(answer) is float else str(answer),
                format_number(chances[row][reply["classes"].index(answer)]) if chances else None,
                ", ".join(names) or "nothing: settled",
            ]
            for row, (answer, names) in enumerate(
                zip(reply["predictions"], reply["measure_next"], strict=True)
            )
        ],
    )


def _forecast(client: Client, options: argparse.Namespace) -> None:
    query = {
        name: getattr(options, name)
        for name in ("history", "future", "series", "variant", "interval")
    }
    query["read"] = read_options(options)
    if options.json and options.output in (None, "-"):
        return print_json(client.forecast(options.model, **query))
    return _write_output(
        lambda to: client.save_forecast(options.model, to, **query),
        options,
        sources=[options.history, options.future],
        verbatim=["series", "time"],
    )


def _write_output(
    save: Callable[[Output], Saved],
    options: argparse.Namespace,
    *,
    sources: list[object],
    verbatim: Collection[int | str],
) -> None:
    """To the file asked for; or else CSV down a pipe, and a table on a terminal."""
    if options.output not in (None, "-"):
        output = Path(options.output).expanduser()
        if output.is_file() and any(isinstance(s, Path) and s.samefile(output) for s in sources):
            raise CommandError("The output would replace the input. Name another file.", Exit.USAGE)
        print_saved(save(output), options.output, as_json=options.json)
    elif sys.stdout.isatty():
        saved = save(text := io.BytesIO())
        _print_csv(text.getvalue(), verbatim)
        print_notice(f"From {saved['model']}, variant {saved['variant']}.")
    else:
        save(sys.stdout.buffer)


def _print_csv(data: bytes, verbatim: Collection[int | str]) -> None:
    """Numbers are rounded, but for those in the columns named or numbered in `verbatim`."""
    csv.field_size_limit(len(data))
    lines = csv.reader(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""))
    header, *rows = islice(lines, _MAX_ROWS_SHOWN + 1)
    rounds = [index not in verbatim and name not in verbatim for index, name in enumerate(header)]
    print_table(header, [list(map(_format_cell, row, rounds, strict=False)) for row in rows])
    if more := sum(1 for _ in lines):
        print_notice(f"And {more:,} more rows. To have them all, give -o FILE or use a pipe.")


def _format_cell(cell: str, rounds: bool) -> str:
    try:
        return format_number(float(cell)) if rounds and "." in cell else cell
    except ValueError:
        return cell
