import gzip

import pytest

from keynodes_service.store import blobs
from tests.support.api import refusal
from tests.support.data import regression_csv
from tests.support.script import HELD
from tests.support.store import query

CSV = b"size,site\n1.5,north\n2.5,south\n,north\n5,south\n"
ROWS = [
    {"size": size, "site": site}
    for size, site in [(1.5, "north"), (2.5, "south"), (None, "north"), (5, "south")]
]


@pytest.mark.parametrize(
    "request_",
    [
        {"content": CSV},
        {"content": CSV, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"content": CSV, "headers": {"content-type": "application/json"}},
        {"content": CSV, "headers": {"content-type": "multipart/form-data; boundary=x"}},
        {"content": [CSV[:7], CSV[7:]]},
        {"content": gzip.compress(CSV), "headers": {"content-encoding": "gzip"}},
        {"files": {"file": ("sites.csv", CSV)}},
        {"files": {"file": (None, CSV)}},
        {"json": {"rows": ROWS}},
    ],
)
def test_every_way_to_send_a_table_gives_the_same_columns(each_api, request_):
    reply = each_api.post("/v1/datasets", **request_)
    assert reply.status_code == 201, reply.text
    size, site = reply.json()["columns"]
    assert (size["type"], size["missing"], size["mean"]) == ("number", 1, 3.0)
    assert (site["type"], site["levels"]) == ("category", ["north", "south"])
    assert each_api.ok("GET", reply.headers["location"]) == reply.json()


def test_the_name_comes_from_the_query_or_else_the_file(each_api):
    files = {"file": ("größe.csv", CSV)}
    assert each_api.ok("POST", "/v1/datasets", files=files)["name"] == "größe.csv"
    assert each_api.ok("POST", "/v1/datasets?name=mine", files=files)["name"] == "mine"
    assert each_api.upload(CSV, name="a\0'; DROP--")["name"] == "a\ufffd'; DROP--"


def test_options_in_the_query_reach_the_reader(each_api):
    table = b"a;b\n1,500;2\n2,500;3\n"
    assert each_api.upload(table, decimal=",")["columns"][0]["mean"] == 2
    assert each_api.upload(table, decimal=".")["columns"][0]["mean"] == 2000


CUT_FORM = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + CSV


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"content": b""}, "empty"),
        ({"content": b'{"rows": [{"a": 1}'}, "JSON"),
        ({"files": {"table": ("a.csv", CSV)}}, "named 'file'"),
        ({"files": {"file": ("a.csv", CSV)}, "data": {"decimal": ","}}, "query string"),
        (
            {"content": CUT_FORM, "headers": {"content-type": "multipart/form-data; boundary=x"}},
            "cut short",
        ),
        ({"content": CSV, "params": {"seperator": ";"}}, "seperator"),
    ],
)
def test_a_bad_upload_is_told_why(each_api, request_, cause):
    assert cause in refusal(each_api.post("/v1/datasets", **request_), 422)


def test_an_upload_past_the_limit_is_refused_however_it_is_sent(start_api):
    api = start_api(limits={"upload_bytes": 1000})
    table = regression_csv(rows=40)
    assert len(gzip.compress(table)) < 1000 < len(table)
    for content in (table, iter([table[:900], table[900:]]), gzip.compress(table)):
        assert "1,000 bytes" in refusal(api.post("/v1/datasets", content=content), 413)
    assert api.ok("GET", "/v1/datasets")["items"] == []


def test_pages_hold_each_dataset_once_newest_first(start_api, database_url):
    api = start_api(database_url=database_url)
    ids = [api.upload(CSV)["id"] for _ in range(5)]
    first = api.ok("GET", "/v1/datasets?limit=3")
    api.upload(CSV)
    second = api.ok("GET", f"/v1/datasets?limit=2&cursor={first['next_cursor']}")
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]
    assert second["next_cursor"] is None


def test_a_table_in_many_pieces_trains_and_its_model_outlives_it(each_api, monkeypatch):
    monkeypatch.setattr(blobs, "PIECE_BYTES", 1000)
    dataset = each_api.upload()
    pieces = "SELECT piece FROM blobs WHERE id = :id"
    assert len(query(each_api.context.database, pieces, id=dataset["id"])) > 10
    model = each_api.train(dataset)

    each_api.ok("DELETE", f"/v1/datasets/{dataset['id']}")
    assert query(each_api.context.database, pieces, id=dataset["id"]) == []
    for method in ("GET", "DELETE"):
        assert dataset["id"] in refusal(
            each_api.request(method, f"/v1/datasets/{dataset['id']}"), 404
        )
    row = {"a": 0.5, "b": 0.25, "noise1": 0.5, "noise2": 0.5, "site": "north"}
    answer = each_api.ok("POST", f"/v1/models/{model}/predict", json={"rows": [row]})
    assert answer["predictions"] == [pytest.approx(2, abs=0.3)]


def test_a_dataset_cannot_be_deleted_under_a_job(each_api, script):
    in_use, waiting = each_api.upload(), each_api.upload()
    jobs = [each_api.submit(in_use, seed=HELD), each_api.submit(waiting)]
    for dataset, job in zip([in_use, waiting], jobs, strict=True):
        assert job["id"] in refusal(each_api.delete(f"/v1/datasets/{dataset['id']}"), 409)
    script.release()
    assert [each_api.finish(job)["status"] for job in jobs] == ["succeeded"] * 2
    each_api.ok("DELETE", f"/v1/datasets/{waiting['id']}")
