"""Small models of each kind."""

from functools import cache

import numpy as np

import keynodes
from tests.support.data import classification_csv, csv_of, regression_csv

KEY_ROW = {"a": 0.5, "b": 0.25, "site": "north"}
ROW = KEY_ROW | {"noise1": 0.5, "noise2": 0.5}
Y = 3 * 0.5 - 2 * 0.25 + 1


def monthly(months=72, shop="east", level=100):
    return [
        {
            "month": f"{2020 + i // 12}-{i % 12 + 1:02}-01",
            "shop": shop,
            "sales": round(level * (1 + 0.1 * np.sin(i * np.pi / 6)), 2).item(),
        }
        for i in range(months)
    ]


def _recipes():
    random = np.random.default_rng(0)
    a, b = random.uniform(0, 1, (2, 300)).round(3)
    dose = random.choice([0.1, 0.2, 0.7], 300)
    extract = {"key_nodes": {"extract": True}}
    line = regression_csv()
    return {
        "line": (line, {"target": "y", **extract}),
        # The same columns as `line`, with other key nodes, and without any.
        "other-keys": (line.replace(b"b,noise1", b"noise1,b"), {"target": "y", **extract}),
        "all-inputs": (line, {"target": "y"}),
        "fewer-inputs": (line, {"target": "y", "inputs": ["a", "site"]}),
        "site-as-number": (
            line.replace(b"north", b"1.5").replace(b"south", b"2.5").replace(b"1.5", b"3.5", 30),
            {"target": "y", "inputs": ["a", "site"]},
        ),
        "animals": (classification_csv(), {"target": "animal"}),
        "grades": (
            csv_of({"a": a, "dose": dose, "grade": 1 + (dose > 0.15) + (dose > 0.5)}),
            {"target": "grade", "task": "classification", "categorical": ["dose"]},
        ),
        "claims": (
            csv_of({"a": a, "years": 1 + b, "claims": np.round(9 * a * (1 + b))}),
            {"target": "claims", "loss": "poisson", "exposure": "years"},
        ),
        "sizes": (csv_of({"a": a, "size": np.where(a > 0.5, 2.5, 1)}), {"target": "size"}),
        "pair": (csv_of({"a": a, "b": b, "sum": a + b, "gap": a - b}), {"target": ["sum", "gap"]}),
        "sales-by-date": (
            [{"date": row["month"], "sales": row["sales"]} for row in monthly()],
            {"target": "sales", "forecast": {"time": "date", "horizon": 3}},
        ),
        "sales-by-price": (
            [
                row | {"price": price, "sales": row["sales"] - 40 * price}
                for row, price in zip(monthly(), a.tolist(), strict=False)
            ],
            {
                "target": "sales",
                "forecast": {"time": "month", "horizon": 1, "covariates": ["price"]},
            },
        ),
        "sales": (
            monthly() + monthly(shop="west", level=50),
            {"target": "sales", "forecast": {"time": "month", "horizon": 3, "series": "shop"}},
        ),
    }


@cache
def trained(kind):
    source, options = _recipes()[kind]
    options = keynodes.TrainingOptions.model_validate({"effort": "fast"} | options)
    return keynodes.train(keynodes.read_table(source), options, threads=1)


def upload(api, kind, name=None):
    """Import a model of this kind, and return its reference."""
    stored = api.ok(
        "POST", "/v1/models/import", params={"name": name or kind}, content=trained(kind).to_bytes()
    )
    return f"{stored['name']}@{stored['version']}"


def predict(api, reference, rows=(ROW,), **query):
    return api.ok("POST", f"/v1/models/{reference}/predict", json={"rows": rows}, params=query)


def point(api, name, alias, version, **fields):
    return api.put(f"/v1/models/{name}/aliases/{alias}", json={"version": version, **fields})
