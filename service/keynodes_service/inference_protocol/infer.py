"""One inference, from the request's bytes to the reply's."""

import zlib
from functools import lru_cache, partial
from typing import Any, NamedTuple

from starlette.responses import Response
from starlette.types import Receive, Scope

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.tables import Cells, parse_json
from keynodes.tables.formats.sizes import RequestLimits, check_size
from keynodes.tables.names import listed, quote
from keynodes_service.inference_protocol.columns import to_cells
from keynodes_service.inference_protocol.tensors import (
    Values,
    content_type_of,
    label_datatype,
    read_tensors,
    write_tensor,
)
from keynodes_service.models.loaded import Copier, Loaded
from keynodes_service.models.schemas import Question
from keynodes_service.models.serving import Serving
from keynodes_service.models.wire import to_json, validated
from keynodes_service.web.bodies import Body
from keynodes_service.web.budget import Cost, Turn

JSON_LENGTH = "Inference-Header-Content-Length"

_FIELDS = frozenset(["id", "parameters", "inputs", "outputs", "model_name", "model_version"])
# Other servers' clients send these. Only `content_type` matters, and `tensors` reads that.
_IDLE_PARAMETERS = frozenset(["content_type", "headers", "priority", "timeout"])
_JSON_LENGTH = JSON_LENGTH.lower().encode()


class _Parameters(Question):
    binary_data_output: bool = False


class _Inference(NamedTuple):
    id: str | None
    cells: Cells
    parameters: _Parameters
    outputs: dict[str, bool]  # Whether each one asked for is to be binary.


async def infer(serving: Serving, reference: str, scope: Scope, receive: Receive) -> Response:
    if scope["query_string"]:
        raise InputError("Options go in the request's `parameters`, not in the query.")
    json_length = encoding = b""
    for name, value in scope["headers"]:
        if name == _JSON_LENGTH:
            json_length = value
        elif name == b"content-encoding":
            encoding = value.lower().removeprefix(b"identity")
    loaded, limits = await serving.answering(scope, reference), serving.limits
    loaded.check_takes_rows()
    with await Body.receive(scope, receive, limits.upload_bytes) as body:
        copier = serving.mirror.copier(reference, loaded, body.size)
        if body.small is not None and not encoding:
            inference = _read(loaded, reference, body.small, json_length, limits)
            size = inference.cells.rows, inference.parameters.explain
            if loaded.is_quick(*size):
                return _answer(loaded, inference, limits, copier)
            answer = partial(_answer, loaded, inference, limits, copier)
            return await serving.aside(scope, receive, answer, loaded.cost(*size))

        def read_and_answer(turn: Turn) -> Response:
            data = _inflate(body.read(), limits) if encoding else body.read()
            turn.expect(Cost.of_reading(len(data)))
            inference = _read(loaded, reference, data, json_length, limits)
            return _answer(loaded, inference, limits, copier, turn)

        return await serving.aside(scope, receive, read_and_answer, body.cost)


def _read(
    loaded: Loaded, reference: str, body: bytes, json_length: bytes, limits: Limits
) -> _Inference:
    length = len(body)
    if json_length:
        if not (json_length.isdigit() and len(json_length) < 19 and int(json_length) <= length):
            raise InputError(f"{JSON_LENGTH} must be a number of bytes within the body.")
        length = int(json_length)
    request = parse_json(body[:length], limits)
    if type(request) is not dict:
        raise InputError("The request must be a JSON object with `inputs`.")
    if not request.keys() <= _FIELDS:
        raise InputError(f"The request has the unknown {listed(sorted(request.keys() - _FIELDS))}.")
    identity = request.get("id")
    if identity is not None and type(identity) is not str:
        raise InputError("The request's `id` must be a string.")
    parameters = _parameters(request.get("parameters"))
    tensors = read_tensors(
        request.get("inputs"), memoryview(body)[length:], content_type_of(request)
    )
    cells, variant = to_cells(tensors, loaded, reference, parameters.variant, limits)
    if variant != parameters.variant:
        parameters = parameters.model_copy(update={"variant": variant})
    outputs = _outputs_asked(request.get("outputs"), parameters.binary_data_output)
    return _Inference(identity, cells, parameters, outputs)


def _answer(
    loaded: Loaded,
    inference: _Inference,
    limits: Limits,
    copier: Copier | None,
    turn: Turn | None = None,
) -> Response:
    identity, cells, asked, outputs = inference
    answer = loaded.predict(cells, asked, limits, turn, copier=copier)
    available: dict[str, Values] = {"prediction": answer.predictions}
    parameters = {"variant": answer.variant, "digest": loaded.version.digest}
    if answer.probabilities is not None:
        available["probabilities"] = answer.probabilities
        parameters["classes"] = to_json(answer.classes).decode()
    if answer.lower is not None and answer.upper is not None:
        available |= {"lower": answer.lower, "upper": answer.upper}
    if answer.baseline is not None and answer.effect_values is not None:
        available |= {"baseline": answer.baseline, "effects": answer.effect_values}
        parameters["inputs"] = to_json(answer.inputs).decode()
    if answer.warnings:
        parameters["warnings"] = to_json(answer.warnings).decode()

    binary: list[bytes] = []
    tensors = []
    for name, is_binary in (outputs or dict.fromkeys(available, asked.binary_data_output)).items():
        if name not in available:
            raise InputError(
                f"There is no output {quote(name)}. This request has {listed(list(available))}."
            )
        is_label = name == "prediction" and answer.classes
        datatype = label_datatype(answer.classes or ()) if is_label else "FP64"
        tensors.append(write_tensor(name, datatype, available[name], binary if is_binary else None))
    reply = {
        "model_name": loaded.version.name,
        "model_version": str(loaded.version.version),
        "parameters": parameters,
        "outputs": tensors,
    }
    if identity is not None:
        reply["id"] = identity
    head = to_json(reply)
    if not binary:
        return Response(head, media_type="application/json")
    headers = {JSON_LENGTH: str(len(head))}
    return Response(b"".join([head, *binary]), 200, headers, "application/octet-stream")


def _parameters(given: object) -> _Parameters:
    if given is None:
        return _parse_parameters(())
    if type(given) is not dict:
        raise InputError("The request's `parameters` must be an object.")
    try:
        return _parse_parameters(tuple(p for p in given.items() if p[0] not in _IDLE_PARAMETERS))
    except TypeError:
        raise InputError("Each parameter must be a string, a number or a boolean.") from None


@lru_cache(256)
def _parse_parameters(pairs: tuple[tuple[str, Any], ...]) -> _Parameters:
    return validated(_Parameters, dict(pairs))


def _outputs_asked(given: Any, binary_by_default: bool) -> dict[str, bool]:
    outputs = {}
    try:
        for output in given or ():
            parameters = dict(output.get("parameters") or {})
            if content_type_of(output) == "base64":
                unknown = ["content_type: base64"]
                break
            outputs[output["name"]] = parameters.pop("binary_data", binary_by_default) is True
            if unknown := sorted(parameters.keys() - _IDLE_PARAMETERS):
                break
        else:
            return outputs
    except AttributeError, KeyError, TypeError, ValueError:
        raise InputError("`outputs` must be a list of objects, each with a `name`.") from None
    raise InputError(f"An output cannot have the parameter {listed(unknown)}.")


def _inflate(body: bytes, limits: Limits) -> bytes:
    limits = RequestLimits.of(len(body), limits)
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # Either header: gzip's or deflate's.
    try:
        data = stream.decompress(body, limits.upload_bytes + 1)
    except zlib.error as error:
        raise InputError(f"Content-Encoding must be gzip or deflate, and true: {error}.") from None
    check_size(len(data), limits)
    if not stream.eof or stream.unused_data:
        raise InputError("The compressed body is cut short, or has more after its end.")
    return data
