"""Generated tables."""

import numpy as np


def csv_of(columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join([",".join(columns), *(",".join(map(str, row)) for row in rows), ""]).encode()


def regression_csv(rows=300, noise_inputs=2, seed=0):
    """`y` is about 3a - 2b, plus 1 at the site "north". The `noise` columns have no effect."""
    random = np.random.default_rng(seed)
    names = ["a", "b", *(f"noise{i}" for i in range(1, noise_inputs + 1))]
    columns = {name: random.uniform(0, 1, rows).round(4) for name in names}
    columns["site"] = random.choice(["north", "south"], rows)
    y = 3 * columns["a"] - 2 * columns["b"] + (columns["site"] == "north")
    return csv_of(columns | {"y": (y + random.normal(0, 0.05, rows)).round(4)})


def classification_csv(rows=300, seed=0):
    """`animal` is "cat" where a > b, and otherwise "dog"."""
    random = np.random.default_rng(seed)
    columns = {name: random.uniform(0, 1, rows).round(4) for name in ("a", "b", "noise1")}
    return csv_of(columns | {"animal": np.where(columns["a"] > columns["b"], "cat", "dog")})
