"""Writes a store, its model files, and the replies that they gave. See README.md."""

import io
import json
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.support.data import csv_of
from tests.support.service import running

SITES = ["north", "south", "Zürich"]
EXTRACT = {"key_nodes": {"extract": True}}
FORECAST = {"time": "month", "horizon": 4, "series": "shop", "covariates": ["price"]}


def mixes(rows, seed, sites=SITES):
    random = np.random.default_rng(seed)
    cement, water, noise = random.uniform(0, 1, (3, rows)).round(3)
    site, supplier = random.choice(sites, rows), random.integers(0, 30, rows)
    days = random.integers(0, 700, rows)
    strength = 3 * cement + np.sin(5 * water) + (site == "north") + days / 500 + supplier % 3 / 2
    strength += random.normal(0, 0.1, rows)
    return {
        "cement": cement.tolist(),
        "water": [None if random.random() < 0.1 else value for value in water.tolist()],
        "noise": noise.tolist(),
        "site": [None if random.random() < 0.05 else value for value in site.tolist()],
        "supplier": [f"s{number}" for number in supplier],
        "poured": (np.datetime64("2024-01-01") + days).astype(str).tolist(),
        "strength": strength.round(3).tolist(),
        "slump": (2 * water - cement**2 + random.normal(0, 0.05, rows)).round(3).tolist(),
        "passed": np.where(strength > 3, "yes", "no").tolist(),
        "grade": np.array(["low", "mid", "high"])[np.digitize(strength, [2.5, 3.7])].tolist(),
    }


def sales(months, seed):
    random = np.random.default_rng(seed)
    step, shop = np.tile(np.arange(months), 3), np.repeat(np.arange(3), months)
    price = random.uniform(1, 2, len(step)).round(2)
    sold = 8 + 2 * shop + np.sin(step * np.pi / 6) + step / 30 - 2 * price
    return {
        "month": [f"{month}-01" for month in np.datetime64("2022-01") + step],
        "shop": np.array(["east", "west", "harbour"])[shop].tolist(),
        "price": price.tolist(),
        "sold": (sold + random.normal(0, 0.1, len(step))).round(2).tolist(),
    }


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def only(rows, names):
    return [{name: row[name] for name in names} for row in rows]


def fill(api):
    """Uploads and trains, and returns the models' references."""

    def upload(name, columns):
        blanks = {key: ["" if v is None else v for v in cells] for key, cells in columns.items()}
        return api.upload(csv_of(blanks), name=name)

    first, later = upload("mixes", mixes(150, 0)), upload("later", mixes(50, 1, [*SITES, "east"]))
    every, few = list(mixes(1, 0))[:6], ["cement", "water", "site"]
    strength = {"target": "strength", "model": "strength", **EXTRACT}
    papers = {"target": "slump", "inputs": few, "algorithm": {"preset": "improved"}}
    models = [
        api.train(first, **strength, inputs=every),
        api.train(later, **strength, continue_from="strength@1"),
        api.train(first, target="passed", model="passed", inputs=few, effort="balanced"),
        api.train(first, target="grade", model="grade", inputs=every),
        api.train(first, target=["strength", "slump"], model="both", inputs=few),
        api.train(first, **papers, model="improved"),
        api.train(upload("sales", sales(40, 2)), target="sold", model="sales", forecast=FORECAST),
    ]
    api.ok("PUT", "/v1/models/strength/aliases/production", json={"version": 1})
    cancelled = api.submit(first, target="slump", model="cancelled", effort="best")
    api.ok("POST", f"/v1/jobs/{cancelled['id']}/cancel")
    diverging = {"preset": "classic", "learning_rate": 1e6, "epochs": 3}
    failed = api.finish(api.submit(first, **papers | {"algorithm": diverging}, model="failed"))
    assert failed["status"] == "failed", failed
    return models


def table_requests(model, dataset):
    rows = rows_of(mixes(12, 3))
    odd = [
        rows[0] | {"water": None},
        rows[1] | {"cement": None, "site": None, "poured": None},
        rows[2] | {"site": "moon", "supplier": "s99"},
        rows[3] | {"cement": 2.5, "poured": "2031-06-01"},
    ]
    query = {"explain": True} | ({} if model["classes"] else {"interval": 0.9})
    yield "predict", {}, {"rows": rows}
    for variant in model["variants"]:
        body = {"rows": only(rows[4:6] + odd, variant["inputs"])}
        yield "predict", query | {"variant": variant["name"]}, body
    yield "evaluate", {}, {"rows": rows}
    yield "evaluate", {}, {"dataset_id": dataset["id"]}
    yield "curves", {}, None
    yield "fit", {}, None


def forecast_requests():
    rows = rows_of(sales(44, 4))
    future = only([row for row in rows if row["month"] >= "2025-05"], ["month", "shop", "price"])
    history = [row for row in rows if row["month"] < "2025-05" and row["shop"] == "west"]
    history[30] |= {"sold": None}
    yield "forecast", {}, {"future": future}
    yield "forecast", {"interval": 0.8}, {"history": history, "future": future}
    yield "fitted", {"series": "east"}, None


def record(api, models):
    exchanges = []

    def ask(path, query=None, body=None):
        reply = api.ok("POST" if body else "GET", path, params=query, json=body)
        exchanges.append({"path": path, "query": query or {}, "body": body, "reply": reply})
        return reply

    datasets = ask("/v1/datasets")["items"]
    for dataset in datasets:
        ask(f"/v1/datasets/{dataset['id']}")
    for job in ask("/v1/jobs")["items"]:
        ask(f"/v1/jobs/{job['id']}/history")
    for path in ("keys", "models", "models/strength/versions", "models/strength@production"):
        ask(f"/v1/{path}")
    for reference in models:
        model = ask(f"/v1/models/{reference}")
        ask(f"/v1/models/{reference}/key-nodes")
        forecasts = model["task"] == "forecasting"
        requests = forecast_requests() if forecasts else table_requests(model, datasets[-1])
        for route, query, body in requests:
            ask(f"/v1/models/{reference}/{route}", query, body)
    return exchanges


def main(path):
    files = {}
    with tempfile.TemporaryDirectory() as scratch:
        with running(Path(scratch)) as api:
            models = fill(api)
            keys = {}
            for name, role in {"admin": "admin", "shop": "predict", "revoked": "train"}.items():
                key = api.ok("POST", "/v1/keys", json={"name": name, "role": role})
                keys[name] = key["key"]
                api.headers["Authorization"] = f"Bearer {keys['admin']}"
            api.ok("DELETE", f"/v1/keys/{key['id']}")
            recorded = {"keys": keys, "exchanges": record(api, models)}
            files["replies.json"] = json.dumps(recorded).encode()
            for reference in models:
                reply = api.get(f"/v1/models/{reference}/export").raise_for_status()
                files[f"{reference}.keynodes"] = reply.content
        with closing(sqlite3.connect(f"{scratch}/keynodes.db")) as database:
            database.execute("VACUUM")
            files["keynodes.db"] = database.serialize()
    # One archive, so that the models in the store and in the files take room only once.
    with tarfile.open(path, "x:xz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
