"""Tables as people have them: bytes become `Cells`, and cells become typed columns.

`read_table` infers each column's `Rule` for training; a `Reader` applies stored rules to requests.
"""

from keynodes.tables.cells import Cells
from keynodes.tables.description import ColumnDescription, TableDescription
from keynodes.tables.formats import read_request
from keynodes.tables.formats.archives import expanded_bytes
from keynodes.tables.formats.json_text import parse_json
from keynodes.tables.formats.parts import read_parts
from keynodes.tables.inference import read_table
from keynodes.tables.options import Assumed, ReadOptions
from keynodes.tables.reader import Match, Reader
from keynodes.tables.rule import ColumnType, Label, Rule
from keynodes.tables.sources import Source, read_cells
from keynodes.tables.table import Column, Table
from keynodes.tables.writing import write_csv

__all__ = [
    "Assumed",
    "Cells",
    "Column",
    "ColumnDescription",
    "ColumnType",
    "Label",
    "Match",
    "ReadOptions",
    "Reader",
    "Rule",
    "Source",
    "Table",
    "TableDescription",
    "expanded_bytes",
    "parse_json",
    "read_cells",
    "read_parts",
    "read_request",
    "read_table",
    "write_csv",
]
