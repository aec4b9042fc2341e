"""`POST /v1/models/{ref}/predict`. Small JSON is answered on the event loop, and the rest aside."""

from functools import lru_cache, partial
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.tables import Cells, read_cells, write_csv
from keynodes.tables.names import quote
from keynodes_service.access.caller import CALLER
from keynodes_service.models.loaded import Loaded
from keynodes_service.models.serving import QUICK_BYTES, Serving
from keynodes_service.models.wire import CSV, file_headers, validated, with_digest, write_large
from keynodes_service.predictions.schemas import PredictQuery
from keynodes_service.web.bodies import read_body, read_upload


async def predict(serving: Serving, reference: str, scope: Scope, receive: Receive) -> Response:
    query, limits = _query_of(scope["query_string"]), serving.limits
    accept, is_form = "", False
    for name, value in scope["headers"]:
        if name == b"accept":
            accept = value.decode("latin-1").lower()
        elif name == b"content-type":
            is_form = value[:9].lower() == b"multipart"
    as_csv = query.wants_csv(accept)
    loaded = await serving.models.get(scope[CALLER].project, reference)
    loaded.check_takes_rows()
    if is_form:
        body = (await read_upload(Request(scope, receive), limits)).data
    else:
        body = await read_body(scope, receive, limits.upload_bytes)

    if len(body) > QUICK_BYTES:
        read = partial(read_cells, body, query, limits, most_rows=limits.request_rows)
        return await serving.aside(
            lambda: _answer(loaded, read(), query, as_csv, limits), len(body)
        )
    if body.startswith((b"{", b"[")):
        cells = read_cells(body, query, limits)
        if not (cells.rows or cells.names) and b"[" in body:  # An empty list of rows lacks nothing.
            cells = read_cells({one.name: [] for one in loaded.model.description.inputs})
    else:
        cells = await serving.aside(lambda: read_cells(body, query, limits))
    if as_csv or not loaded.is_quick(cells.rows, query.explain):
        return await serving.aside(
            lambda: _answer(loaded, cells, query, as_csv, limits),
            is_heavy=loaded.is_heavy(cells.rows, query.explain),
        )
    return _answer(loaded, cells, query, as_csv, limits)


def _answer(
    loaded: Loaded, cells: Cells, query: PredictQuery, as_csv: bool, limits: Limits
) -> Response:
    answer = loaded.predict(cells, query, limits)
    if as_csv:
        headers = file_headers(loaded.reference, answer.variant, answer.warnings)
        file = Response(write_csv(answer.to_columns()), headers=headers, media_type=CSV)
        return with_digest(file, loaded.version)
    reply = {"model": loaded.reference, "digest": loaded.version.digest, **answer.to_dict()}
    return Response(write_large(reply, cells.rows), media_type="application/json")


@lru_cache(256)
def _query_of(text: bytes) -> PredictQuery:
    given: dict[str, str] = {}
    for name, value in parse_qsl(text.decode("latin-1"), keep_blank_values=True):
        if name == "missing" and name in given:
            given[name] += f",{value}"
        elif given.setdefault(name, value) != value:
            raise InputError(f"The query gives {quote(name)} twice.")
    return validated(PredictQuery, given)
