"""Generated tables, and short ways to train on them."""

import numpy as np

from keynodes import Monitor, TrainingOptions, read_table, train

TRUE_INPUTS = {f"x{i}" for i in range(5)}


def options(**fields):
    return TrainingOptions.model_validate({"target": "y", "effort": "fast"} | fields)


def fit(columns, *, monitor=None, threads=1, previous=None, earlier=(), **fields):
    return train(
        read_table(columns),
        options(**fields),
        monitor=monitor,
        threads=threads,
        previous=previous,
        earlier_tables=[read_table(one) for one in earlier],
    )


def uniform(rows, count, seed=0):
    """Columns x0, x1, … between 0 and 1, and unit noise."""
    random = np.random.default_rng(seed)
    columns = {f"x{i}": random.random(rows) for i in range(count)}
    return columns, random.normal(size=rows)


def friedman(rows, useless=0, seed=0, noise=1.0):
    columns, errors = uniform(rows, 5 + useless, seed)
    a, b, c, d, e, *_ = columns.values()
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return columns | {"y": y + noise * errors}


def take(columns, rows):
    return {name: np.asarray(values)[rows] for name, values in columns.items()}


def joined(*tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def rmse(model, columns, variant=None):
    answers = model.predict(columns, variant=variant).predictions
    return np.sqrt(np.mean((answers - columns["y"]) ** 2))


def accuracy(model, columns):
    return np.mean(np.array(model.predict(columns).predictions) == columns["y"])


def variant(model, name="full"):
    return next(one for one in model.description.variants if one.name == name)


def warns(model, words):
    return any(words in warning for warning in model.description.warnings)


class Saver(Monitor):
    def __init__(self, earlier=()):
        self.earlier, self.rounds, self.shares = earlier, {}, []

    def save_round(self, index, checkpoint):
        self.rounds[index] = checkpoint

    def saved_rounds(self):
        return self.earlier

    def progress(self, share):
        self.shares.append(share)
