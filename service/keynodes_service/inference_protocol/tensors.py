"""Tensors on the wire: as JSON lists, or as little-endian bytes after the JSON."""

import struct
from base64 import b64decode
from collections.abc import Sequence
from itertools import chain
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keynodes.errors import InputError
from keynodes.results.description import Label
from keynodes.tables.cells import as_text
from keynodes.tables.names import listed, quote

Values = list[Any] | NDArray[Any]

_DTYPES = {
    "BOOL": np.dtype("?"),
    **{f"INT{bits}": np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
}
_DATATYPES = (*_DTYPES, "BYTES")
_LENGTH = struct.Struct("<I")


class Tensor(NamedTuple):
    name: str
    datatype: str
    shape: list[int]
    values: Values  # Flat, row by row.


def read_tensors(inputs: object, binary: memoryview, content_type: object = None) -> list[Tensor]:
    """The request's `inputs`. Those with a `binary_data_size` take their bytes in turn.

    `content_type` is the request's, for inputs that give none.
    """
    if type(inputs) is not list or not inputs:
        raise InputError("The request needs `inputs`, a list of tensors.")
    tensors, offset = [], 0
    for given in inputs:
        name, datatype, shape, size = _head(given)
        if size is None:
            values = _from_json(name, given.get("data"), shape)
        else:
            data = binary[offset : offset + size]
            if len(data) < size:
                raise InputError(
                    f"Input {quote(name)} declares {size:,} bytes, and {len(data):,} are left "
                    "after the JSON. Check Inference-Header-Content-Length."
                )
            values, offset = _from_bytes(name, datatype, data), offset + size
        if len(values) != prod(shape):
            raise InputError(
                f"Input {quote(name)} has {len(values):,} values, which is not its shape {shape}."
            )
        if datatype == "BYTES" and content_type_of(given, content_type) == "base64":
            values = _from_base64(name, values)
        tensors.append(Tensor(name, datatype, shape, values))
    if offset != len(binary):
        raise InputError(f"The body ends in {len(binary) - offset:,} bytes that no input declares.")
    return tensors


def content_type_of(given: Any, default: object = None) -> object:
    """MLServer's parameter of a request, an input or an output. Only `base64` changes a value."""
    parameters = given.get("parameters")
    return parameters.get("content_type", default) if type(parameters) is dict else default


def label_datatype(labels: Sequence[Label]) -> str:
    kinds = set(map(type, labels))
    if kinds == {bool}:
        return "BOOL"
    if kinds == {int} and all(-(2**63) <= int(label) < 2**63 for label in labels):
        return "INT64"
    return "FP64" if float in kinds and kinds <= {int, float} else "BYTES"


def write_tensor(
    name: str, datatype: str, values: Values, binary: list[bytes] | None
) -> dict[str, Any]:
    """One of the reply's `outputs`. Given `binary`, its data is appended there instead."""
    tensor: dict[str, Any] = {"name": name, "datatype": datatype}
    if datatype == "BYTES":
        spelled = {label: str(as_text(label)) for label in set(values)}
        tensor["shape"] = [len(values)]
        if binary is None:
            tensor["data"] = list(map(spelled.__getitem__, values))
            return tensor
        encoded = {label: text.encode() for label, text in spelled.items()}
        framed = {label: _LENGTH.pack(len(text)) + text for label, text in encoded.items()}
        data = b"".join(map(framed.__getitem__, values))
    else:
        array = np.asarray(values, _DTYPES[datatype])
        tensor["shape"] = array.shape
        if binary is None:
            tensor["data"] = array.ravel()
            return tensor
        data = array.tobytes()
    binary.append(data)
    tensor["parameters"] = {"binary_data_size": len(data)}
    return tensor


def _head(given: Any) -> tuple[str, str, list[int], int | None]:
    if type(given) is not dict or type(name := given.get("name")) is not str:
        raise InputError("Each input must be an object with a `name`.")
    datatype, shape = given.get("datatype"), given.get("shape")
    if datatype not in _DATATYPES:
        raise InputError(
            f"Input {quote(name)} has the datatype {quote(datatype)}. "
            f"The datatypes are {listed(_DATATYPES, 20)}."
        )
    if not (
        type(shape) is list
        and 1 <= len(shape) <= 2
        and type(shape[0]) is type(shape[-1]) is int
        and min(shape) >= 0
    ):
        raise InputError(f"The shape of input {quote(name)} must be [rows] or [rows, columns].")
    parameters = given.get("parameters")
    size = parameters.get("binary_data_size") if type(parameters) is dict else None
    if size is not None and (type(size) is not int or size < 0 or "data" in given):
        raise InputError(
            f"Input {quote(name)} needs either `data` or a whole number as `binary_data_size`."
        )
    return name, datatype, shape, size


def _from_json(name: str, data: object, shape: list[int]) -> Values:
    if type(data) is not list:
        raise InputError(f"Input {quote(name)} has neither a `data` list nor binary data.")
    if len(shape) == 1 or not data or type(data[0]) is not list:
        return data
    if set(map(type, data)) != {list} or set(map(len, data)) != {shape[1]}:
        raise InputError(f"The rows of input {quote(name)} do not have its shape {shape}.")
    return list(chain.from_iterable(data))


def _from_base64(name: str, values: Values) -> list[str | None]:
    try:
        return [None if one is None else b64decode(one, validate=True).decode() for one in values]
    except TypeError, ValueError:
        raise InputError(f"Input {quote(name)} is not the base64 of UTF-8 text.") from None


def _from_bytes(name: str, datatype: str, data: memoryview) -> Values:
    if datatype == "BYTES":
        return _strings(name, bytes(data))
    if len(data) % _DTYPES[datatype].itemsize:
        raise InputError(
            f"The {len(data):,} bytes of {quote(name)} are not whole {datatype} values."
        )
    array = np.frombuffer(data, _DTYPES[datatype])
    if datatype == "BOOL":
        return array.view(np.uint8).astype(bool)
    return array.astype(np.float32) if datatype == "FP16" else array


def _strings(name: str, data: bytes) -> list[str]:
    """Each is its length in four bytes, and then itself."""
    if len(data) > 1024 and (short := _short_strings(data)):
        return short
    strings, end, size, length_at = [], 0, len(data), _LENGTH.unpack_from
    try:
        while end < size:
            start = end + 4
            end = start + length_at(data, end)[0]
            strings.append(data[start:end].decode())
    except UnicodeError:
        raise InputError(f"Value {len(strings) + 1:,} of {quote(name)} is not UTF-8.") from None
    except struct.error:
        end = -1
    if end != size:
        raise InputError(f"The last string of input {quote(name)} is cut short.")
    return strings


def _short_strings(data: bytes) -> list[str] | None:
    """All at once, in the usual case that the only zeros are the three of each short length."""
    array = np.frombuffer(data, np.uint8).copy()
    starts = np.flatnonzero(array == 0)[::3] - 1
    if not len(starts) or starts[0]:
        return None
    if not np.array_equal(starts + 4 + array[starts], np.append(starts[1:], len(data))):
        return None
    array[starts] = 0
    try:
        first, *strings = array.tobytes().decode().split("\0\0\0\0")
    except UnicodeError:
        return None
    return strings if not first and len(strings) == len(starts) else None
