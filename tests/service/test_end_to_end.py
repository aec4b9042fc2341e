"""The main job through real processes, once in each mode."""

import pytest

ROW = {"a": 0.5, "b": 0.25, "site": "north"}


def train_and_predict(api):
    model = api.train(key_nodes={"extract": True})
    report = api.ok("GET", f"/v1/models/{model}/key-nodes")
    assert sorted(report["key_nodes"]) == ["a", "b", "site"]
    answer = api.ok("POST", f"/v1/models/{model}/predict", json={"rows": [ROW]})
    assert answer["predictions"] == [pytest.approx(2.0, abs=0.15)]
    return model, answer


def test_embedded_workers_on_sqlite_and_the_same_answer_after_a_restart(deployment):
    server = deployment.serve("--workers", 1)
    model, answer = train_and_predict(server.api)
    assert server.stop() == 0

    api = deployment.serve("--workers", 0).api
    assert api.ok("POST", f"/v1/models/{model}/predict", json={"rows": [ROW]}) == answer


def test_celery_workers_on_postgresql_and_redis(cluster):
    worker = cluster.worker("--workers", 1)
    server = cluster.serve()
    train_and_predict(server.api)
    assert server.children() == []
    assert len(worker.logged("job succeeded")) == 1
    assert worker.stop() == 0
