"""Listing, deleting, aliases and files, on each database."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import keynodes
from tests.serving.models import KEY_ROW, ROW, point, predict, trained, upload
from tests.support.api import refusal
from tests.support.script import HELD
from tests.support.store import query


def pages(api, path, **query):
    while True:
        page = api.ok("GET", path, params={"limit": 2, **query})
        yield from page["items"]
        if page["next_cursor"] is None:
            return
        query = {"cursor": page["next_cursor"]}


def test_listing_by_name_and_by_version(each_api):
    for name in ("list-c", "list-a", "list-b", "list-a", "list-a"):
        upload(each_api, "line", name)
    point(each_api, "list-a", "live", 2)
    models = [one for one in pages(each_api, "/v1/models") if one["name"].startswith("list-")]
    assert [(one["name"], one["version"], one["aliases"]) for one in models] == [
        ("list-a", 3, {"live": 2}),
        ("list-b", 1, {}),
        ("list-c", 1, {}),
    ]
    assert [one["version"] for one in pages(each_api, "/v1/models/list-a/versions")] == [3, 2, 1]
    assert each_api.ok("GET", "/v1/models/list-a@live")["version"] == 2
    assert "its aliases are 'live'" in refusal(each_api.get("/v1/models/list-a@latest"), 404)
    for path in ("nothing/versions", "list-a@99999999999", "list-a@", "%00"):
        refusal(each_api.get(f"/v1/models/{path}"), 404)


def test_the_report_as_csv(each_api):
    path = f"/v1/models/{upload(each_api, 'line')}/key-nodes"
    report = each_api.ok("GET", path)
    assert sorted(report["key_nodes"]) == sorted(KEY_ROW)
    reply = each_api.get(path, headers={"accept": "text/csv"})
    assert reply.content == each_api.get(f"{path}?format=csv").content
    rows = [one | {"substitutes": "; ".join(one["substitutes"])} for one in report["inputs"]]
    assert pl.read_csv(reply.content).to_dicts() == rows


def test_a_moved_alias_and_a_deletion_count_at_once(each_api):
    for _ in range(3):
        newest = upload(each_api, "line", "moved")
        assert predict(each_api, "moved")["model"] == newest
    for previous, version in [(None, 1), (1, 2), (2, 2), (2, 1)]:
        assert point(each_api, "moved", "live", version).json()["previous_version"] == previous
        assert predict(each_api, "moved@live")["model"] == f"moved@{version}"

    for reference in ("moved", "moved@1", "moved@live"):
        assert "alias 'live'" in refusal(each_api.delete(f"/v1/models/{reference}"), 409)
    each_api.ok("DELETE", "/v1/models/moved@3")
    assert predict(each_api, "moved")["model"] == "moved@2"
    each_api.ok("DELETE", "/v1/models/moved/aliases/live")
    for reference in ("moved@3", "moved@live"):
        refusal(each_api.post(f"/v1/models/{reference}/predict", json=[ROW]), 404)
    assert "`name@3`" in refusal(each_api.delete("/v1/models/moved?version=2"), 422)
    each_api.ok("DELETE", "/v1/models/moved")
    refusal(each_api.post("/v1/models/moved@1/predict", json=[ROW]), 404)
    assert upload(each_api, "line", "moved") == "moved@4"
    owned = "SELECT id FROM datasets UNION SELECT id FROM model_versions"
    assert query(each_api.context.database, f"SELECT id FROM blobs WHERE id NOT IN ({owned})") == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("line", "other-keys", "needs 'noise1', which callers who send the columns of the variant"),
        ("line", "all-inputs", "needs 'noise"),
        ("fewer-inputs", "line", "needs 'b'"),
        ("fewer-inputs", "site-as-number", "'site' changes from category to number"),
        ("line", "sales", "from regression to forecasting"),
        ("sales", "sales-by-date", "needs 'date' in `history`"),
        ("sales", "sales-by-price", "needs 'price' in `history`"),
        ("all-inputs", "line", None),
        ("line", "fewer-inputs", None),
    ],
)
def test_an_alias_moves_only_where_its_callers_can_follow(api, old, new, cause):
    name = f"{old}.{new}"
    upload(api, old, name), upload(api, new, name)
    point(api, name, "live", 1)
    if cause:
        assert cause in refusal(point(api, name, "live", 2), 409)
        assert api.ok("GET", f"/v1/models/{name}")["aliases"] == {"live": 1}
        assert cause in point(api, name, "live", 2, force=True).json()["warnings"][0]
    else:
        assert point(api, name, "live", 2).status_code == 200
        smallest = next(v for v in trained(old).description.variants if v.name in ("key", "full"))
        predict(api, f"{name}@live", [{column: ROW[column] for column in smallest.inputs}])
    assert api.ok("GET", f"/v1/models/{name}")["aliases"] == {"live": 2}


def test_mistakes_with_aliases(each_api):
    upload(each_api, "line", "strict")
    refusal(point(each_api, "strict", "live", 2), 404)
    refusal(point(each_api, "absent", "live", 1), 404)
    refusal(point(each_api, "strict", "2", 1), 422)
    refusal(point(each_api, "strict@1", "live", 1), 422)
    refusal(point(each_api, "strict", "live", True), 422)
    refusal(each_api.delete("/v1/models/strict/aliases/live"), 404)


def test_no_request_fails_while_versions_are_promoted_and_deleted(each_api):
    upload(each_api, "line", "busy")
    point(each_api, "busy", "live", 1)

    def promote():
        for version in range(2, 10):
            upload(each_api, "line", "busy")
            assert point(each_api, "busy", "live", version).status_code == 200
            each_api.ok("DELETE", f"/v1/models/busy@{version - 1}")

    def call(reference):
        seen = []
        while not promoting.done():
            seen.append(int(predict(each_api, reference)["model"].partition("@")[2]))
        return seen

    with ThreadPoolExecutor(3) as pool:
        promoting = pool.submit(promote)
        for seen in pool.map(call, ["busy@live", "busy"]):
            assert len(set(seen)) > 1
        promoting.result()


def test_of_an_alias_and_a_deletion_at_one_moment_just_one_wins(each_api):
    with ThreadPoolExecutor(2) as pool:
        for version in range(1, 7):
            reference = upload(each_api, "pair", "race")
            deleted = pool.submit(each_api.delete, f"/v1/models/{reference}")
            pointed = pool.submit(point, each_api, "race", f"a{version}", version)
            outcome = deleted.result().status_code, pointed.result().status_code
            assert outcome in [(204, 404), (409, 200)]


def test_a_model_that_a_job_continues_from_stays(each_api, script):
    model = each_api.train(model="parent")
    job = each_api.submit(continue_from=model, seed=HELD)
    assert job["id"] in refusal(each_api.delete(f"/v1/models/{model}"), 409)
    predict(each_api, model)
    each_api.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    each_api.ok("DELETE", f"/v1/models/{model}")


def test_an_exported_model_answers_the_same_anywhere(each_api):
    original = each_api.train(model="home")
    reply = each_api.get(f"/v1/models/{original}/export?format=keynodes")
    assert reply.headers["content-disposition"] == 'attachment; filename="home-1.keynodes"'
    expected = predict(each_api, original)["predictions"]
    assert keynodes.Model.from_bytes(reply.content).predict([ROW]).predictions.tolist() == expected
    imported = each_api.post("/v1/models/import", files={"file": reply.content})
    assert (imported.status_code, imported.json()["job_id"]) == (201, None)
    assert imported.headers["location"] == "/v1/models/imported-y@1"
    assert predict(each_api, "imported-y")["predictions"] == expected


def test_a_damaged_or_oversized_file_is_refused(start_api):
    data = trained("line").to_bytes()
    api = start_api(limits={"upload_bytes": len(data)})
    flipped = data[:-5] + bytes([data[-5] ^ 1]) + data[-4:]
    for damaged in (b"", b"a,b\n1,2\n", data[:-9], flipped):
        refusal(api.post("/v1/models/import", content=damaged), 422)
    refusal(api.post("/v1/models/import", content=data + b" "), 413)
    refusal(api.post("/v1/models/import?name=a@1", content=data), 422)
    assert api.ok("GET", "/v1/models")["items"] == []
