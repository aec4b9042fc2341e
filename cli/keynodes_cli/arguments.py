"""Arguments that several commands share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from keynodes_client.options import ReadOptions

type Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]

_READ_OPTIONS = ("encoding", "separator", "decimal", "date_order", "sheet", "header_row", "missing")


def whole_number(minimum: int, maximum: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and minimum <= int(text) <= maximum):
            raise argparse.ArgumentTypeError(f"must be a whole number from {minimum} to {maximum}")
        return int(text)

    return parse


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="NAME for the newest, NAME@3 or NAME@ALIAS")


def table_file(text: str) -> Path | bytes:
    """A path that exists, or for `-` the bytes of standard input."""
    if text == "-":
        return sys.stdin.buffer.read()
    path = Path(text).expanduser()
    if path.is_dir() or not path.exists():
        raise argparse.ArgumentTypeError(f"there is no file {text!r}")
    return path


def add_read_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the file", "By default, found from it.").add_argument
    add("--encoding", metavar="NAME", help="such as cp1250")
    add("--separator", metavar="CHAR", help="one character, or tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    add("--date-order", choices=["day_first", "month_first"], help="how to read 01/02/2024")
    add("--sheet", help="a workbook's sheet, by name or by number from 1")
    add("--header-row", type=int, metavar="N", help="the line of column names; 0 if there is none")
    add("--missing", metavar="VALUES", help="values that mean missing, as in --missing=-999,none")


def read_options(options: argparse.Namespace) -> ReadOptions:
    return cast(
        "ReadOptions", without_unset(**{name: getattr(options, name) for name in _READ_OPTIONS})
    )


def without_unset(**values: object) -> dict[str, object]:
    """The options that were set. The service knows the defaults."""
    return {name: value for name, value in values.items() if value not in (None, {})}
