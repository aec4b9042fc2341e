import gc
import json
import pickle
import random
import subprocess
import sys
import tracemalloc
from contextlib import suppress

import numpy as np
import orjson
import pytest
import safetensors.numpy

from keynodes import InputError, LimitError, Model
from keynodes.limits import Limits
from keynodes.model.file import PREAMBLE, seal
from tests.models.support import (
    forecast_model,
    pair_model,
    pets,
    pets_model,
    plant,
    plant_model,
    shop,
    shop_model,
)

CASES = [(plant_model, plant), (pets_model, pets), (shop_model, shop), (pair_model, plant)]


def use(model, columns):
    """Everything that a model can be asked, as strict JSON."""
    columns = dict(columns)
    first = next(iter(columns))
    columns[first] = [None, *columns[first][1:]]
    interval = None if model.description.classes else 0.9
    replies = [
        model.predict(columns, interval=interval, explain=True).to_dict(),
        model.response_curves().model_dump(),
        model.held_out_fit().model_dump(),
        model.description.model_dump(),
        len(model.to_onnx()),
    ]
    return json.dumps(replies, default=np.ndarray.tolist, allow_nan=False)


def opened(model):
    arrays = safetensors.numpy.load(model.to_bytes()[PREAMBLE.size :])
    return arrays, orjson.loads(arrays["header"].tobytes())


def resealed(arrays, header):
    return seal(arrays | {"header": np.frombuffer(orjson.dumps(header), np.uint8)})


@pytest.mark.parametrize(("model", "table"), CASES)
def test_a_saved_model_is_the_same_model(model, table, tmp_path):
    model().save(tmp_path / "model.keynodes")
    loaded = Model.load(tmp_path / "model.keynodes")
    assert use(loaded, table(5)) == use(model(), table(5))
    assert loaded.to_bytes() == model().to_bytes()


def test_a_forecasting_model_is_saved_too():
    assert Model.from_bytes(forecast_model().to_bytes()).forecast() == forecast_model().forecast()


def test_pickling_goes_through_the_file():
    assert pickle.loads(pickle.dumps(pets_model())).to_bytes() == pets_model().to_bytes()


def test_variants_that_share_a_network_are_stored_once():
    arrays, _ = opened(plant_model())
    assert "key/links" in arrays and "top-3/links" not in arrays
    loaded = Model.from_bytes(plant_model().to_bytes())
    assert loaded.networks["key"] is loaded.networks["top-3"]


def test_it_loads_without_the_service(tmp_path):
    pets_model().save(tmp_path / "m")
    script = (
        "import sys, keynodes; model = keynodes.Model.load(sys.argv[1]);"
        "print(model.predict([dict(weight=3, height=0, idle=0)]).predictions,"
        "{'keynodes_service', 'fastapi', 'sqlalchemy', 'onnx'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"], text=True)
    assert printed == "['cat'] set()\n"


@pytest.mark.parametrize(("model", "table"), CASES)
def test_nbytes_is_about_the_memory_taken(model, table):
    data, columns = model().to_bytes(), table(3)
    next(iter(columns.values()))[0] = np.nan
    use(Model.from_bytes(data), columns)
    tracemalloc.start()
    try:
        loaded = Model.from_bytes(data)
        for variant in loaded.networks:
            loaded.predict(columns, variant=variant)
        gc.collect()
        taken = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 0.7 < loaded.nbytes / taken < 1.5


def test_any_damage_is_noticed():
    data = pets_model().to_bytes()
    for at in [*range(PREAMBLE.size + 8), *range(100, len(data), len(data) // 40)]:
        for damaged in data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]:
            with pytest.raises(InputError):
                Model.from_bytes(damaged)
    with pytest.raises(InputError, match="damaged: its checksum does not match"):
        Model.from_bytes(data + b"\0")


def test_other_files_are_named_for_what_they_are(tmp_path):
    with pytest.raises(InputError, match="not a Keynodes model file"):
        Model.from_bytes(b"a,b\n1,2\n" * 20)
    data = pets_model().to_bytes()
    with pytest.raises(InputError, match="format 3, from a newer version"):
        Model.from_bytes(data[:8] + b"\3" + data[9:])
    with pytest.raises(InputError, match="Cannot read"):
        Model.load(tmp_path / "absent")


@pytest.mark.parametrize(
    "limit", [{"network_weights": 100}, {"upload_bytes": 100}, {"columns": 2}, {"classes": 2}]
)
def test_an_oversized_model_is_refused(limit):
    with pytest.raises(LimitError, match="limit"):
        Model.from_bytes(pets_model().to_bytes(), Limits(**limit))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("features", 0, "knots"), [0.0], "too few knots"),
        (("features", 0, "knots", 1), -99, "knots do not rise"),
        (("features", 0, "deviation"), 0, "deviation"),
        (("features", 0, "column"), "town", "other inputs"),
        (("features", -1, "indicators", 2), 10**6, "has no weights"),
        (("features", -1, "indicators"), [0, 1], "does not fit its column"),
        (("targets", "scales"), [], "outputs do not fit"),
        (("segmented",), False, "wrong shape"),
        (("description", "variants", 0, "name"), "<b>", "impossible name"),
        (("description", "warnings"), ["\0"], "NUL"),
        (("rules", 0, "kind"), "colour", "rules.0.kind"),
    ],
)
def test_a_crafted_header_is_refused(path, value, message):
    arrays, header = opened(shop_model())
    place = header
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    with pytest.raises(InputError, match=f"damaged: .*{message}"):
        Model.from_bytes(resealed(arrays, header))


@pytest.mark.parametrize("model", [shop_model, pets_model])
def test_a_crafted_array_is_refused(model):
    arrays, header = opened(model())
    for name in arrays.keys() - {"header"}:
        array = arrays[name]
        wrong = [array[:-1], array[None], np.ones_like(array, np.float16), array[..., :0]]
        wrong.append(np.full_like(array, 99 if array.dtype.kind == "i" else np.inf))
        for crafted in wrong:
            with pytest.raises(InputError, match="damaged"):
                Model.from_bytes(resealed(arrays | {name: crafted.copy()}, header))
        with pytest.raises(InputError, match="damaged: it lacks"):
            Model.from_bytes(resealed({k: v for k, v in arrays.items() if k != name}, header))


def mutate(header, chance):
    place = header
    while True:
        key = chance.choice(list(place) if isinstance(place, dict) else range(len(place)))
        old = place[key]
        if not (isinstance(old, dict | list) and old) or chance.random() < 0.15:
            break
        place = old
    if isinstance(old, list) and old:
        place[key] = chance.choice([old[:-1], old + old[:1], old[::-1], []])
    elif isinstance(old, str):
        place[key] = chance.choice(["", "full", "y", "number", "category", "datetime", "sine"])
    else:
        place[key] = chance.choice([None, 0, -1, 1, 3, 10**9, 1e300, -1e300, 1e-300, True])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("model", "table"), CASES[:3])
def test_whatever_loads_can_be_used(model, table, tries=80):
    chance, loaded = random.Random(0), 0
    for _ in range(tries):
        arrays, header = opened(model())
        mutate(header, chance)
        with suppress(InputError):
            crafted = Model.from_bytes(resealed(arrays, header))
            loaded += 1
            use(crafted, table(2))
    assert 0 < loaded < tries
