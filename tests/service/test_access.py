import re

import pytest

from tests.support.api import Api, eventually, refusal
from tests.support.store import query

OPEN_PATHS = {"/health/live", "/health/ready"}


def new_key(api, role, name="someone"):
    return api.ok("POST", "/v1/keys", json={"name": name, "role": role})


def operations(api):
    for path, methods in api.ok("GET", "/openapi.json")["paths"].items():
        if path not in OPEN_PATHS:
            yield from ((method.upper(), re.sub(r"{\w+}", "1", path)) for method in methods)


def test_once_a_key_exists_every_route_needs_one_for_good(start_api, database_url):
    api = start_api(database_url=database_url)
    key = new_key(api, "admin")
    admin = Api(api.url, key["key"])
    routes = list(operations(api))
    assert {("GET", "/metrics"), ("POST", "/v1/models/1/predict")} < set(routes)

    def assert_closed(client):
        for method, path in routes:
            if not path.startswith("/v2/health/"):
                reply = client.request(method, path, content=b"{not json")
                assert reply.status_code == 401, (method, path)
                assert reply.headers["www-authenticate"] == "Bearer"

    assert_closed(api)
    assert_closed(Api(api.url, "kn_wrong"))
    admin.ok("DELETE", f"/v1/keys/{key['id']}")
    assert_closed(admin)
    assert_closed(start_api(database_url=database_url))
    for path in (*OPEN_PATHS, "/docs"):
        assert api.get(path).status_code == 200


def test_each_role_may_do_what_it_should_and_no_more(start_api):
    api = start_api()
    model = api.train()
    admin = Api(api.url, new_key(api, "admin")["key"])
    predict, train = (Api(api.url, new_key(admin, role)["key"]) for role in ("predict", "train"))

    row = {"a": 0.5, "b": 0.5, "noise1": 0.5, "noise2": 0.5, "site": "north"}
    predict.ok("POST", f"/v1/models/{model}/predict", json={"rows": [row]})
    predict.ok("GET", f"/v1/models/{model}/key-nodes")
    assert predict.get("/metrics").status_code == 200
    for method, path in operations(api):
        changes = method in ("PUT", "DELETE") or path.endswith("/import")
        if changes or path.startswith(("/v1/datasets", "/v1/jobs", "/v1/keys")):
            assert "the key has predict" in refusal(predict.request(method, path, json={}), 403)
        if path.startswith("/v1/keys"):
            assert "role admin" in refusal(train.request(method, path, json={}), 403)
    train.ok("DELETE", f"/v1/models/{train.train()}")


def test_a_key_is_neither_stored_nor_shown_again(start_api):
    api = start_api()
    key = new_key(api, "admin")["key"]
    assert key not in str(query(api.context.database, "SELECT * FROM api_keys"))
    (listed,) = Api(api.url, key).ok("GET", "/v1/keys")["items"]
    assert set(listed) == {"id", "name", "role", "project", "created_at", "revoked_at"}


def test_a_change_on_one_server_reaches_the_others(start_api, database_url):
    first, second = (start_api(database_url=database_url) for _ in range(2))
    key = new_key(first, "admin")
    eventually(lambda: second.get("/v1/jobs").status_code == 401, seconds=10)
    holder = Api(second.url, key["key"])
    holder.ok("GET", "/v1/jobs")
    Api(first.url, key["key"]).ok("DELETE", f"/v1/keys/{key['id']}")
    eventually(lambda: holder.get("/v1/jobs").status_code == 401, seconds=10)


def test_a_key_works_on_every_server_as_soon_as_it_is_made(start_api, database_url):
    first, second = (start_api(database_url=database_url) for _ in range(2))
    admin = Api(first.url, new_key(first, "admin")["key"])
    eventually(lambda: second.get("/v1/me").status_code == 401)
    for _ in range(5):
        assert (
            Api(second.url, new_key(admin, "train")["key"]).ok("GET", "/v1/me")["role"] == "train"
        )


def test_callers_do_not_share_idempotency_keys(start_api):
    api = start_api()
    body = {"dataset_id": api.upload()["id"], "target": "y", "effort": "fast"}
    admin = Api(api.url, new_key(api, "admin")["key"])
    other = Api(api.url, new_key(admin, "train")["key"])
    request = {"json": body, "headers": {"Idempotency-Key": "1"}}
    assert len({caller.ok("POST", "/v1/jobs", **request)["id"] for caller in (admin, other)}) == 2


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "site.example"},
        {"host": "localhost.site.example"},
        {"host": "127.0.0.1.site.example"},
        {"host": "[::1"},
        {"origin": "https://site.example"},
        {"origin": "http://localhost:1"},
        {"origin": "null"},
        {"x-forwarded-for": "192.0.2.1"},
    ],
    ids=str,
)
def test_without_keys_another_site_is_refused(api, headers):
    for path in ("/v1/datasets", "/v1/keys", "/v1/models/example/predict"):
        assert "keynodes keys create" in refusal(api.post(path, headers=headers), 403)


def test_without_keys_its_own_pages_are_answered(api):
    for name in ("localhost", "LOCALHOST", "127.0.0.1", "[::1]"):
        host = f"{name}:{api.base_url.port}"
        api.ok("GET", "/v1/jobs", headers={"host": host, "origin": f"http://{host}"})


def test_with_a_key_any_host_name_will_do(start_api):
    api = start_api()
    holder = Api(api.url, new_key(api, "train")["key"])
    holder.ok("GET", "/v1/jobs", headers={"host": "models.example", "x-forwarded-for": "192.0.2.1"})
