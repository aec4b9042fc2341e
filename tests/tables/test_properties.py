import contextlib
import csv
import io
from datetime import UTC, datetime

import numpy as np
import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from keynodes.errors import InputError
from keynodes.tables import Table, read_cells, read_table
from tests.tables.support import ask, column_of, contents, listed, table_of

seeded = settings(derandomize=True, max_examples=120, deadline=None, database=None)
words = st.text('abcxyzé ,;|"\n', min_size=1, max_size=8).map(lambda word: f"q{word}q")
amounts = st.integers(-(10**9), 10**9).map(lambda cents: cents / 100)
scraps = st.sampled_from(
    [
        *'01259,.;"\n\r\t -+e%$(:/aNé\0',
        "NA",
        "true",
        "2024-01-02",
        "1/2/2024",
        " 10:30",
        "Z",
        "1,234",
        "inf",
        "Total",
    ]
)
texts = st.lists(scraps, max_size=5).map("".join)
cells = st.none() | st.booleans() | st.integers() | st.floats() | texts | st.just([1])


@seeded
@given(
    st.lists(st.tuples(words, amounts, st.integers(0, 999)), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_dialect_gives_the_same_values(rows, separator, marks, line_end, encoding, quoting):
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=separator, lineterminator=line_end, quoting=quoting)
    spelt = str.maketrans(",.", marks)
    writer.writerow(["word", "amount", "count"])
    writer.writerows([word, f"{amount:,.2f}".translate(spelt), n] for word, amount, n in rows)
    data = saved.getvalue().encode(encoding)
    assert read_cells(data).raw("word").to_list() == [row[0] for row in rows]
    assert listed(read_table(data)["amount"].values) == [row[1] for row in rows]


@seeded
@given(
    st.lists(st.datetimes(datetime(1000, 1, 1), datetime(9000, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"]),
)
def test_any_time_is_read_back(times, spelling):
    expected = [time.replace(microsecond=0, tzinfo=UTC).timestamp() for time in times]
    assert listed(column_of(time.strftime(spelling) for time in times).values) == expected


@seeded
@given(st.lists(scraps, max_size=40).map(lambda parts: "".join(parts).encode()) | st.binary())
def test_any_bytes_give_a_table_or_a_message(data):
    try:
        table = table_of(data)
    except InputError as error:
        assert str(error).isprintable()
        return
    assert not any(np.isinf(column.values).any() for column in table.columns)
    assert orjson.loads(table.describe().model_dump_json())["rows"] == table.rows
    assert contents(Table.from_bytes(table.to_bytes())) == contents(table)


@seeded
@given(st.lists(cells, min_size=1, max_size=6), st.lists(cells, min_size=1, max_size=3))
def test_a_rule_reads_its_own_cells_as_training_did(trained, asked):
    try:
        table = read_table({"x": trained})
    except InputError:
        return
    for column in (table["x"], table["x"].as_category()):
        if not any("too large" in warning for warning in table.warnings):
            assert ask([column], {"x": trained})[0] == [listed(column.values)]
        assert ask([column], Table(table.rows, (column,)))[0] == [listed(column.values)]
        with contextlib.suppress(InputError):
            assert not {np.inf, -np.inf} & set(ask([column], {"x": asked})[0][0])
