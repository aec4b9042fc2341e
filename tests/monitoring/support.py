"""A table with a known truth, and models of it that differ in known ways."""

from functools import cache

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from tests.library.support import fit
from tests.support.data import csv_of


def rows(count, seed=1, noise=1.0):
    random = np.random.default_rng(seed)
    heat, load, idle, errors = random.normal(size=(4, count))
    columns = {"heat": 20 + 5 * heat, "load": load, "idle": idle}
    return {n: v.round(4) for n, v in (columns | {"y": 3 * heat + load + noise * errors}).items()}


@cache
def model_of(kind):
    table = rows(600, 0)
    other = rows(600, 100)
    changed, job = {
        "good": ({}, {"key_nodes": {"extract": True}}),
        "twin": (other, {"key_nodes": {"extract": True}}),
        "biased": ({"y": table["y"] + 1}, {"key_nodes": {"extract": True}}),
        "heat-only": ({}, {"inputs": ["heat"]}),
        "sign": ({"y": np.where(table["y"] > 0, "up", "down")}, {}),
        "sign-biased": ({"y": np.where(table["y"] > 2, "up", "down")}, {}),
    }[kind]
    return fit(table | changed, **job)


def store(api, name, *kinds):
    for kind in kinds:
        api.ok("POST", f"/v1/models/import?name={name}", content=model_of(kind).to_bytes())


def ask(api, reference, columns, route="predict", **query):
    reply = api.post(f"/v1/models/{reference}/{route}", content=csv_of(columns), params=query)
    assert reply.status_code == 200, reply.text
    return reply


def drift(api, reference, **query):
    return api.ok("GET", f"/v1/models/{reference}/drift", params=query)


def metric(api, name, **labels):
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = [one for family in families for one in family.samples if one.name == name]
    found = [one.value for one in samples if labels.items() <= one.labels.items()]
    return sum(found) if found else None


def actions(api, subject):
    return [one["action"] for one in api.ok("GET", f"/v1/audit?subject={subject}")["items"]][::-1]
