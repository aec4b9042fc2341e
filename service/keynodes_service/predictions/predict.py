"""`POST /v1/models/{ref}/predict`. Small JSON is answered on the event loop, and the rest aside."""

from functools import lru_cache, partial
from urllib.parse import parse_qsl

from starlette.responses import Response
from starlette.types import Receive, Scope

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.tables import Cells, read_cells, read_request, write_csv
from keynodes.tables.names import quote
from keynodes_service.models.loaded import Copier, Loaded
from keynodes_service.models.serving import Serving
from keynodes_service.models.wire import CSV, file_headers, validated, with_digest, write_large
from keynodes_service.predictions.schemas import PredictQuery
from keynodes_service.web.bodies import Body
from keynodes_service.web.budget import Turn


async def predict(serving: Serving, reference: str, scope: Scope, receive: Receive) -> Response:
    query, limits = _query_of(scope["query_string"]), serving.limits
    accept = ""
    for name, value in scope["headers"]:
        if name == b"accept":
            accept = value.decode("latin-1").lower()
    as_csv = query.wants_csv(accept)
    loaded = await serving.answering(scope, reference)
    loaded.check_takes_rows()
    with await Body.receive(scope, receive, limits.upload_bytes) as body:
        copier = serving.mirror.copier(reference, loaded, body.size)
        if body.small and body.small.startswith((b"{", b"[")) and not (as_csv or query.explain):
            cells = _read(loaded, body.small, query, limits)
            # Each stepwise row may need another variant.
            if loaded.is_quick(cells.rows, explain=False) and (
                cells.rows < 2 or not query.stepwise
            ):
                return _answer(loaded, cells, query, as_csv, limits, copier)
            answer = partial(_answer, loaded, cells, query, as_csv, limits, copier)
            return await serving.aside(scope, receive, answer, loaded.cost(cells.rows))

        def read_and_answer(turn: Turn) -> Response:
            cells = _read(loaded, body.upload(turn).data, query, limits)
            return _answer(loaded, cells, query, as_csv, limits, copier, turn)

        return await serving.aside(scope, receive, read_and_answer, body.cost)


def _read(loaded: Loaded, data: bytes, query: PredictQuery, limits: Limits) -> Cells:
    cells = read_request(data, query, limits, limits.request_rows)
    if not (cells.rows or cells.names) and b"[" in data:  # An empty list of rows lacks nothing.
        return read_cells({one.name: [] for one in loaded.model.description.request_columns})
    return cells


def _answer(
    loaded: Loaded,
    cells: Cells,
    query: PredictQuery,
    as_csv: bool,
    limits: Limits,
    copier: Copier | None,
    turn: Turn | None = None,
) -> Response:
    answer = loaded.predict(cells, query, limits, turn, stepwise=query.stepwise, copier=copier)
    if as_csv:
        headers = file_headers(loaded.reference, answer.variant, answer.warnings)
        file = Response(
            write_csv(cells.spread(answer.to_columns())), headers=headers, media_type=CSV
        )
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
