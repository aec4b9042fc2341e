"""The encoder, the forward pass and the losses in plain float64 NumPy, and networks to try."""

import numpy as np

from keynodes import plan, read_table
from keynodes.encoding.features import LevelFeature
from keynodes.kernels.derive import MISSING_KEY
from keynodes.kernels.layout import BIAS, BLANK, FIRST_LINK
from keynodes.network.network import Network
from keynodes.training.problem import build_problem
from keynodes.transfer import TRANSFER_FUNCTIONS, function_codes
from tests.library.support import options


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


FORMULAS = {
    "threshold": lambda z: (z > 0) * 1.0,
    "sigmoid": sigmoid,
    "piecewise_linear": lambda z: np.maximum(z, 0),
    "identity": lambda z: z,
    "bell": lambda z: np.exp(-z * z),
    "sine": np.sin,
}
SMOOTH = ["sigmoid", "identity", "bell", "sine"]


def derive(how, first, second):
    if how.operation == "category":
        effects = dict(
            zip(zip(how.first_keys, how.second_keys, strict=True), how.effects, strict=True)
        )
        keys = np.nan_to_num([first, second], nan=MISSING_KEY).T.tolist()
        return np.array([effects.get(tuple(key), 0) for key in keys])
    operation = {"difference": np.subtract, "ratio": np.divide, "product": np.multiply}
    with np.errstate(all="ignore"):
        return operation[how.operation](first, second + 0.0).clip(how.low, how.high)


def design(encoder, values):
    """How much each row reads of each weight row, and the unclipped numbers."""
    rows = values.shape[1]
    blocks, unclipped = [np.zeros((rows, 1)), np.ones((rows, 1))], [np.zeros((rows, 0))]
    for feature in encoder.features:
        column = values[encoder.columns.index(feature.column)]
        if isinstance(feature, LevelFeature):
            last = len(feature.indicators) - 1
            entries = [0 if np.isnan(one) else int(np.clip(one + 2, 1, last)) for one in column]
            chosen = np.array(feature.indicators)[entries]
            blocks.append(chosen[:, None] == np.arange(len(feature.masses)))
            continue
        if how := feature.derivation:
            column = derive(how, column, values[encoder.columns.index(how.second)])
        if feature.period:
            column = column % feature.period
        if feature.effects:
            column = np.array([feature.effects[int(one)] if one >= 0 else 0 for one in column])
        z = (np.where(np.isnan(column), feature.median, column) - feature.mean) / feature.deviation
        unclipped.append(z[:, None])
        z = z / np.sqrt(1 + (z / 4) ** 2) if encoder.clip else z
        hats = [np.interp(z, feature.knots, hat) for hat in np.eye(len(feature.knots))]
        blocks.append(np.column_stack(hats) if encoder.piecewise else z[:, None])
    return np.hstack(blocks), np.hstack(unclipped)


def activate(names, sums):
    return np.column_stack([FORMULAS[name](z) for name, z in zip(names, sums.T, strict=True)])


def forward(network, values):
    read, unclipped = design(network.encoder, values)
    hidden = activate([TRANSFER_FUNCTIONS[i] for i in network.functions], read @ network.links)
    return hidden @ network.outgoing.T + read @ network.direct_links.T + unclipped @ network.trend.T


def built(encoder, learned):
    """Links from what is learned: a slope and each segment's rise, or a weight for each level."""
    links = learned.copy()
    for index, feature in list(enumerate(encoder.features))[encoder.plain_count :]:
        rows = slice(*encoder.bounds[index : index + 2])
        own = learned[rows]
        if not isinstance(feature, LevelFeature):
            own = np.outer(feature.knots, own[0]) + own.cumsum(axis=0) - own[0]
        links[rows] = own - feature.masses @ own
    return links


def row_losses(loss, raw, y):
    if loss.link == "logit":
        if loss.size == 1:
            raw, y = np.hstack([0 * raw, raw]), np.hstack([1 - y, y])
        return np.log(np.exp(raw).sum(axis=1)) - (raw * y).sum(axis=1)
    if loss.link == "log":
        mean, y, p = np.exp(raw), y.astype(float), loss.power
        if p == 1:
            return (y * np.log(np.maximum(y, 1e-300) / mean) - y + mean).sum(axis=1)
        halves = y ** (2 - p) / (1 - p) / (2 - p) - y * mean ** (1 - p) / (1 - p)
        return (halves + mean ** (2 - p) / (2 - p)).sum(axis=1)
    values = activate(loss.functions, raw)
    held = values.clip(*loss.y_bounds)
    if loss.name == "squared":  # straight, past a bound
        return ((held - y) ** 2 / 2 + (held - y) * (values - held)).sum(axis=1)
    slopes = 2 * np.sign(held - y) * np.where(held < y, loss.parameter, 1 - loss.parameter)
    return (slopes * (values - y)).sum(axis=1)


def mixed_table(rows, seed=0, classes=0, words=4):
    random = np.random.default_rng(seed)
    a, b, c = random.normal(size=(3, rows))
    return {
        "a": a,
        "skewed": np.where(random.random(rows) < 0.1, np.nan, np.exp(b)),
        "count": random.integers(0, 4, rows),
        "word": random.choice([f"w{i}" for i in range(words)], rows),
        "day": np.datetime64("2020-01-01") + random.integers(0, 900, rows),
        "y": np.array([f"c{i % classes}" for i in range(rows)]) if classes else a * b + c,
    }


def posed(columns, **fields):
    """The problem, and its columns' values."""
    job = options(**fields)
    planned = plan(read_table(columns), job)
    problem = build_problem(planned, job.algorithm, 5, np.random.default_rng(0))
    return problem, problem.values[: len(planned.inputs)]


def random_network(encoder, nodes, outputs, functions=SMOOTH, seed=0):
    random = np.random.default_rng(seed)
    links = built(encoder, random.normal(0, 0.2, (encoder.height, nodes + outputs)))
    links[BLANK] = 0
    assert (BLANK, BIAS, FIRST_LINK) == (0, 1, 2)  # as `design` has them
    outgoing = random.normal(0, nodes**-0.5, (outputs, nodes))
    trend = random.normal(0, 0.2, (outputs, len(encoder.numbers)))
    arrays = links[:, :nodes], outgoing, links[:, nodes:].T, trend
    first, *others = (np.ascontiguousarray(array, np.float32) for array in arrays)
    return Network(encoder, first, function_codes(functions, nodes), *others)
