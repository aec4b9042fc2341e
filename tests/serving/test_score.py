import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from keynodes.tables.formats import parts, text
from keynodes_service.predictions import score
from tests.serving.models import ROW, predict, trained, upload
from tests.support.api import refusal

PATH = "/v1/models/line/score"
ROWS = 1000


@pytest.fixture(autouse=True)
def many_slices(monkeypatch):
    monkeypatch.setattr(score, "_SLICE_VALUES", 600)
    monkeypatch.setattr(parts, "_BLOCK_BYTES", 4000)
    monkeypatch.setattr(text, "_PIECE", 1024)


def table(**changes):
    """`changes` are cells, as `column=(row, text)`."""
    a, b = np.random.default_rng(0).uniform(size=(2, ROWS)).round(3).astype(str).tolist()
    ids = [f"{i:05}" for i in range(ROWS)]
    columns = {"Sample": ids, "a": a, "b": b, "site": ["north", "south"] * (ROWS // 2)}
    for name, (row, cell) in changes.items():
        columns[name][row - 1] = cell
    return pl.DataFrame(columns).write_csv().encode()


def read(reply):
    assert reply.status_code == 200, reply.text
    assert int(reply.headers["content-length"]) == len(reply.content)
    if "parquet" in reply.headers["content-type"]:
        return pl.read_parquet(reply.content)
    return pl.read_csv(reply.content, schema_overrides={"Sample": pl.String})


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_every_row_comes_back_in_order_with_its_id(served, format):
    query = {"id_column": "sample", "format": format, "interval": 0.9}
    reply = served.post(PATH, params=query, files={"file": table()})
    scores, expected = read(reply), trained("line").predict(table(), interval=0.9)
    assert scores.columns == ["Sample", "prediction", "lower", "upper"]
    assert scores["Sample"].to_list() == [f"{i:05}" for i in range(ROWS)]
    assert scores["prediction"].to_numpy() == pytest.approx(expected.predictions, abs=1e-5)
    assert scores["upper"].to_numpy() == pytest.approx(expected.upper, abs=1e-5)
    assert reply.headers["keynodes-variant"] == "key"
    assert "keynodes-warnings" not in reply.headers, "the id column is no stranger"


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_bad_cell_in_the_last_row_refuses_the_whole(served, format):
    reply = served.post(PATH, params={"format": format}, content=table(b=(ROWS, "abc")))
    assert "Row 1000, column 'b'" in refusal(reply, 422)


def test_a_late_warning_is_kept_in_the_header_and_the_file(served):
    query = {"format": "parquet", "id_column": "Sample"}
    reply = served.post(PATH, params=query, content=table(site=(950, "east")))
    (warning,) = json.loads(reply.headers["keynodes-warnings"])
    assert warning.startswith("Row 950, column 'site': 'east'")
    metadata = pl.read_parquet_metadata(reply.content)
    assert (metadata["keynodes.model"], metadata["keynodes.warnings"]) == (
        "line@1",
        json.dumps([warning]),
    )


def test_an_id_is_never_a_formula_and_never_hides_an_answer(served):
    given = table(Sample=(1, "=1+1")).replace(b"Sample", b"prediction")
    scores = pl.read_csv(served.post(f"{PATH}?id_column=prediction", content=given).content)
    assert scores.columns == ["prediction (given)", "prediction"]
    assert scores[0, 0] == "'=1+1"


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_scores_stand_beside_their_rows_when_some_are_blank(served, format):
    lines, query = table().split(b"\n"), {"format": format, "id_column": "Sample"}
    gaps = [1, 2, *range(300, 700, 2), *range(800, 1400)]
    for line in gaps:
        lines.insert(line, b",,," if line % 4 else b"")
    scores = read(served.post(PATH, params=query, content=b"\n".join(lines))).with_row_index(
        offset=1
    )
    assert scores.filter(pl.col("prediction").is_null())["index"].to_list() == gaps
    clean = read(served.post(PATH, params=query, content=table()))
    assert scores.drop("index").drop_nulls()["Sample"].equals(clean["Sample"])
    assert np.allclose(scores["prediction"].drop_nulls(), clean["prediction"], atol=1e-5)


def test_row_numbers_and_the_files_own_columns_can_be_included(served):
    given = table().replace(b"Sample", b"row").replace(b"\n", b"\n,,,\n", 1)
    reply = served.post(f"{PATH}?row_number=true&include_columns=true", content=given)
    scores = pl.read_csv(reply.content, infer_schema=False)
    assert scores.columns == ["row", "row (given)", "a", "b", "site", "prediction"]
    assert scores["row"].to_list() == [None, *map(str, range(2, ROWS + 2))]
    assert scores[:, 1:5].rows() == pl.read_csv(given, infer_schema=False).rows()


def test_the_missing_option_reaches_the_scores(served):
    coded = served.post(
        PATH, params={"missing": "-1,n.d."}, content=table(a=(3, "-1"), b=(5, "n.d."))
    )
    assert read(coded).equals(read(served.post(PATH, content=table(a=(3, None), b=(5, None)))))
    rows = {"rows": [ROW | {"a": value} for value in (-1, -2, None)]}
    reply = served.post("/v1/models/line/predict?missing=-1&missing=-2", json=rows).json()
    assert len(set(reply["predictions"])) == 1


def test_gaps_are_filled_as_predict_fills_them(served):
    rows = [ROW | {"a": None}, ROW | {"b": None, "noise1": 0.9}]
    scores = read(served.post(PATH, json=rows))
    assert scores["prediction"].to_list() == predict(served, "line", rows)["predictions"]


def test_a_full_disk_is_named(served, monkeypatch):
    monkeypatch.setattr(score.tempfile, "TemporaryFile", lambda: Path("/dev/full").open("r+b"))  # noqa: SIM115
    assert "No space left" in refusal(served.post(PATH, content=table()), 507)


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_file_with_no_rows_gives_one_with_none(served, format):
    reply = served.post(f"{PATH}?id_column=Sample&format={format}", content=b"Sample,a,b,site\n")
    assert read(reply).to_dict(as_series=False) == {"Sample": [], "prediction": []}


def test_a_column_of_labels_has_one_type_in_every_slice(served):
    path = f"/v1/models/{upload(served, 'sizes')}/score?format=parquet"
    scores = read(served.post(path, json={"a": [0.1] * 500 + [0.9]}))
    assert scores["prediction"].to_list() == [1] * 500 + [2.5]


def test_labels_and_probabilities(served):
    rows = [{"id": 7, "a": 0.5, "dose": 0.1}, {"id": 8, "a": 0.5, "dose": 0.7}] * 200
    scores = read(served.post("/v1/models/grades/score?format=parquet&id_column=id", json=rows))
    assert scores.columns == ["id", "prediction", *(f"probability_{grade}" for grade in "123")]
    assert scores.select("id", "prediction").rows() == [(7, 1), (8, 3)] * 200


@pytest.mark.parametrize(
    ("query", "cause"),
    [("id_column=smaple", "Did you mean 'Sample'"), ("format=xml", "format"), ("id=a", "no such")],
)
def test_a_mistake_is_named(served, query, cause):
    assert cause in refusal(served.post(f"{PATH}?{query}", content=table()), 422)
