"""Whatever trains must also be saved, answer in finite numbers, and export."""

import json

import numpy as np
import pytest

from keynodes import Model
from tests.models.support import fit
from tests.models.test_onnx import check

KINDS = {
    "normal": lambda r, n: r.normal(size=n),
    "huge": lambda r, n: r.normal(size=n) * 1e98,
    "tiny": lambda r, n: r.normal(size=n) * 1e-30,
    "offset": lambda r, n: 1e12 + r.normal(size=n),
    "heavy": lambda r, n: r.standard_cauchy(n) ** 3,
    "rare": lambda r, n: (np.arange(n) == 3) * 1.5,
    "sparse": lambda r, n: np.where(np.arange(n) < 2, r.normal(size=n), np.nan),
    "present": lambda r, n: np.where(np.arange(n) % 3, 5.5, np.nan),
    "words": lambda r, n: r.choice(["a", "b", "c"], n),
    "one word": lambda r, n: np.where(np.arange(n) % 4, None, "x"),
    "many words": lambda r, n: [f"w{code}" for code in r.integers(max(2, n // 3), size=n)],
    "days": lambda r, n: np.datetime_as_string(
        np.datetime64("2020-01-01") + r.integers(900, size=n)
    ),
}
TARGETS = ["normal", "huge", "tiny", "heavy", "rare", "words"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_odd_tables(seed):
    random = np.random.default_rng(seed)
    rows, names = random.choice([10, 13, 40, 300]), random.choice(list(KINDS), 1 + seed % 4, False)
    columns = {str(name): KINDS[name](random, rows) for name in names}
    columns["y"] = KINDS[TARGETS[seed % 6]](random, rows)
    model = fit(columns, inputs=list(columns)[:-1], algorithm={"epochs": 5})
    model, interval = Model.from_bytes(model.to_bytes()), None if model.description.classes else 0.9
    asked = {name: list(column[:5]) for name, column in columns.items()}
    for at, name in enumerate(names):
        asked[name][at] = None
        asked[name][4] = -1e100 if isinstance(asked[name][4], float) else asked[name][4]
    replies = [
        model.predict(asked, interval=interval, explain=True).to_dict(),
        model.evaluate(columns).model_dump(),
        model.response_curves().model_dump(),
        model.held_out_fit().model_dump(),
    ]
    json.dumps(replies, default=np.ndarray.tolist, allow_nan=False)
    asked = {name: column[:4] for name, column in asked.items()}
    if "days" in asked:
        asked["days"] = columns["days"][:4]
    check(model, asked)
