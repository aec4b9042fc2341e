"""Rows around a table that are no part of it."""

import numpy as np
import pandas as pd
import pytest

from keynodes.errors import InputError
from keynodes.tables import Table, read_cells, read_table
from tests.tables.support import ask, contents, table_of, workbook

RANDOM = np.random.default_rng(0)
FIGURES = pd.DataFrame(RANDOM.normal(50, 10, (40, 2)).round(2), columns=["load", "speed"])
FRAME = FIGURES.set_index(pd.Index(["north", "south"] * 20, name="site"))
CLEAN = FRAME.to_csv()
HEADER, BODY = CLEAN.split("\n", 1)
YEARS = "".join(f"y{n},{n}.5,7\n" for n in range(5))


def summary(label, statistic="mean"):
    return ",".join([label, *map(str, FRAME.agg(statistic).round(2))]) + "\n"


SAVED = {
    "average": CLEAN + summary("Average"),
    "in German": CLEAN + summary("Mittelwert"),
    "in Japanese, apart": CLEAN + "\n" + summary("平均"),
    "a sum in Polish": CLEAN + summary("Razem", "sum"),
    "no label": CLEAN + summary(""),
    "statistics": CLEAN + summary("min", "min") + summary("Moyenne") + summary("σ", "std"),
    "average and note": CLEAN + summary("Media") + "\nSource: the lab\n",
    "scattered notes": CLEAN + "Some,,\n,like to write,\n,,here\n",
    "titled table": f"{CLEAN}\nYearly figures\n{HEADER}\n{YEARS}",
    "titled table, no gap": f"{CLEAN}Yearly figures,,\n{HEADER}\n{YEARS}",
    "other names": f"{CLEAN}\nyear,gain,loss\n{YEARS}",
    "narrower table": f"{CLEAN}\nTotals\n\nkind,count\na,1\nb,2\n",
    "wider table": f"{CLEAN}\nTotals\nkind,a,b,c\nx,1,2,3\ny,4,5,6\n",
    "three header rows": f'{HEADER}\nWhere?,How heavy?,How fast?\n"{{a}}","{{b}}","{{c}}"\n{BODY}',
    "four header rows": f"{HEADER}\n,kN,m/s\n,Avg,Max\n,left,right\n{BODY}",
    "title with commas": "Loads by site, day, and speed\n" + CLEAN,
    "title with more commas": "Loads by site, day, hour, and speed\n" + CLEAN,
    "dated title": "Report,exported,2024-01-05\n" + CLEAN,
    "merged title": "Loads,Loads,Loads\n" + CLEAN,
}


@pytest.mark.parametrize("form", SAVED)
def test_the_table_is_found_and_a_warning_says_what_was_skipped(form):
    table = table_of(SAVED[form])
    assert contents(table) == contents(table_of(CLEAN))
    assert "Skipped" in table.warnings[0]


def test_a_workbook_is_trimmed_alike():
    rows = [
        line.split(",") for line in (SAVED["in German"] + "\nNext\nyear,a,b\n" + YEARS).split("\n")
    ]
    table = table_of(workbook(data=rows, other=[]))
    assert contents(table) == contents(table_of(CLEAN))
    assert table.assumed.sheets == ["data", "other"]


def test_averages_below_named_rows_or_with_no_label_at_all():
    named = FIGURES.set_index(pd.Index([f"s{n}" for n in range(40)], name="sample"))
    assert table_of(named.to_csv() + summary("Keskiarvo")).rows == 40
    assert (
        table_of(
            FIGURES.to_csv(index=False)
            + FIGURES.mean().to_frame().T.to_csv(index=False, header=False)
        ).rows
        == 40
    )


@pytest.mark.parametrize(
    ("saved", "rows"),
    [
        (CLEAN + "east,61.5,38.2\n", 41),
        (CLEAN + summary("north"), 41),
        (CLEAN + "Average,61.5,38.2\n", 41),
        (
            "run,a,b\n"
            + "".join(f"r{n},{100 + n % 2 * 100},{10 + n // 4 * 10}\n" for n in range(8))
            + "centre,150,15\n",
            9,
        ),
        (f"{CLEAN}\n{CLEAN}", 80),
        (f"{CLEAN}\nPage 2\n{CLEAN}", 81),
        (f"{CLEAN}\nnorth,broken,lost\n{BODY}", 81),
        (f"{HEADER}\nnorth,broken,4\n{BODY}", 41),
        ("site, load, speed\n" + BODY, 40),
    ],
    ids=range(9),
)
def test_rows_of_data_are_kept(saved, rows):
    table = table_of(saved)
    assert (table.rows, table.names[0] in ("site", "run")) == (rows, True)


def test_commas_that_pad_a_file_of_semicolons_are_no_data():
    table = table_of("a;b;,,\n1,5;2;,\n2,5;3,5;\n;;,,\n")
    assert contents(table) == {"a": [1.5, 2.5], "b": [2, 3.5], ",,": [None, None]}


def test_a_request_loses_only_what_could_not_be_answered():
    assert read_cells(SAVED["average"].encode()).rows == 41
    numbered = FIGURES.set_index(FIGURES.index * 3 + 7).to_csv(index_label="day") + summary("Snitt")
    assert read_cells(numbered.encode()).rows == table_of(numbered).rows == 40


def test_rows_are_numbered_as_the_user_counts_them():
    text = "a,b\n1,2.5\n,\n\n3,4.5\n5,6.5\n7,oops\n"
    table = Table.from_bytes(table_of(text).to_bytes())
    assert [table.row_number(row) for row in range(4)] == [1, 4, 5, 6]
    assert table.take(np.array([2])).row_number(0) == 5
    assert "'oops' in row 6" in table.warnings[1]
    assert read_table({"a": [1, 2, 3]}).take(np.array([2])).row_number(0) == 3
    with pytest.raises(InputError, match="Row 6, column 'b'"):
        ask(table.columns, text.replace("oops", "other"))
