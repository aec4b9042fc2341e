import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keynodes.errors import InputError
from keynodes.limits import DEFAULT_LIMITS
from keynodes.tables import read_table
from keynodes.tables.formats import json_text
from keynodes_service.models.wire import to_json, write_large

WORDS = st.text('[]{},"\\: a', max_size=4)
CELLS = st.none() | st.integers(-99, 99) | WORDS
LONG_LISTS = st.lists(CELLS | st.dictionaries(WORDS, CELLS, max_size=2), max_size=3).map(
    lambda values: values * 300
)
DOCUMENTS = st.recursive(
    LONG_LISTS | CELLS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=4,
)


@pytest.fixture(autouse=True, scope="module")
def small_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "_PIECE_BYTES", 200)
        yield


@settings(derandomize=True, max_examples=150, deadline=None)
@given(DOCUMENTS, st.sampled_from([None, 1]))
def test_pieces_give_the_whole(document, indent):
    body = json.dumps(document, indent=indent).encode()
    assert json_text.parse_json(body, DEFAULT_LIMITS) == document


@pytest.mark.parametrize(
    "document",
    [
        {"rows": [{"a": i, "site": "north, east"} for i in range(500)]},
        {"columns": {"a": list(range(500)), "site": ["north, east"] * 500}},
        {"inputs": [{"name": "a", "shape": [500], "data": list(range(500))}]},
    ],
)
def test_no_single_call_parses_much_of_a_request(document, monkeypatch):
    sizes, real = [], json_text._at_once
    monkeypatch.setattr(json_text, "_at_once", lambda *a: sizes.append(len(a[0])) or real(*a))
    assert json_text.parse_json(json.dumps(document).encode(), DEFAULT_LIMITS) == document
    assert max(sizes) < 300


@pytest.mark.parametrize("rows", [2000, 2001, 4000])
def test_a_reply_written_in_pieces_is_the_same(rows):
    reply = {"model": "m@1", "predictions": ["a"] * rows, "probabilities": np.eye(rows, 2), "x": []}
    assert write_large(reply, rows) == to_json(reply)


@pytest.mark.parametrize("padding", range(195, 205))
def test_a_mistake_at_a_cut_is_still_a_mistake(padding):
    ones = b"1," * 1000
    for body in (b"[%b1,,%b1]" % (b" " * padding, ones), b"[%b%b1,]" % (ones, b" " * padding)):
        with pytest.raises(InputError, match="not valid JSON"):
            json_text.parse_json(body, DEFAULT_LIMITS)


def test_an_upload_is_parsed_in_pieces_too(monkeypatch):
    sizes, real = [], json_text._at_once
    monkeypatch.setattr(json_text, "_at_once", lambda *a: sizes.append(len(a[0])) or real(*a))
    table = read_table(json.dumps({"rows": [{"a": i / 2} for i in range(500)]}).encode())
    assert table["a"].values.tolist() == [i / 2 for i in range(500)]
    assert max(sizes) < 300
