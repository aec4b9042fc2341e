"""Tables with known answers, and models of them that are trained once."""

from functools import cache

import numpy as np

from keynodes import TrainingOptions, read_table, train


def fit(columns, target="y", **options):
    options = TrainingOptions(**{"target": target, "effort": "fast"} | options)
    return train(read_table(columns), options, threads=1)


def rows_of(columns):
    lists = {name: np.asarray(column).tolist() for name, column in columns.items()}
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def plant(rows, seed=0):
    """`twin` nearly repeats `a`, `idle` says nothing, and `b` also sets the noise."""
    random = np.random.default_rng(seed)
    a, b, idle = random.uniform(0, 1, (3, rows))
    size = random.choice(["S", "M"], rows)
    y = 10 * a + np.sin(4 * b) + 3 * (size == "M") + random.normal(0, 0.05 + 0.6 * b)
    twin = 2 * a + random.normal(0, 0.03, rows)
    return {"a": a, "b": b, "twin": twin, "idle": idle, "size": size, "y": y}


def pets(rows, seed=0):
    """Three classes that overlap."""
    random = np.random.default_rng(seed)
    weight, height, idle = random.normal(size=(3, rows))
    logits = np.array([3 * weight, 2 * height, 0 * idle]) + random.gumbel(size=(3, rows))
    kind = np.array(["cat", "dog", "hen"])[logits.argmax(axis=0)]
    return {"weight": weight, "height": height, "idle": idle, "y": kind}


def shop(rows, seed=0):
    """Every kind of column: gaps, dates, a long category, yes and no."""
    random = np.random.default_rng(seed)
    price, area = random.lognormal(size=rows), random.normal(size=rows)
    hours, town = random.integers(-9_000, 9_000, rows), random.integers(90, size=rows)
    is_open, colour = random.random(rows) < 0.5, random.integers(4, size=rows)
    y = np.log(price) + area * is_open + np.sin(hours / 24 * 2 * np.pi) + town % 3 + colour
    return {
        "price": price,
        "area": np.where(random.random(rows) < 0.2, np.nan, area),
        "when": np.datetime_as_string(np.datetime64("1970-01-01T00:00:00") + hours * 3_600),
        "town": [f"t{code}" for code in town],
        "open": is_open,
        "colour": [["red", "grün", "blue", None][code] for code in colour],
        "y": y + random.normal(0, 0.1, rows),
    }


@cache
def plant_model():
    columns = plant(2_000) | {"serial": np.arange(2_000)}
    return fit(columns, key_nodes={"extract": True, "keep": ["a"]})


@cache
def pets_model():
    return fit(pets(1_500), algorithm={"direct_links": False})  # which could answer alone


@cache
def shop_model():
    return fit(shop(1_500))


@cache
def pair_model():
    columns = plant(600)
    return fit(columns | {"z": 1_000 * columns["b"] ** 2}, ["y", "z"])


@cache
def forecast_model():
    days = np.arange(120)
    columns = {"day": np.datetime64("2024-01-01") + days, "y": 10 + np.sin(days) + days / 50}
    return fit(columns, forecast={"time": "day", "horizon": 3})
