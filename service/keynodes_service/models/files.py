"""Models as files: export and import."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import Field

import keynodes
from keynodes.inference.variant_choice import candidates
from keynodes.schema import Schema
from keynodes_service.access.guard import CallerDep
from keynodes_service.jobs.schemas import MODEL_NAME
from keynodes_service.logs import log
from keynodes_service.models.loaded import warm_up
from keynodes_service.models.naming import default_model_name, free_name, signature_of_model
from keynodes_service.models.queries import get_model
from keynodes_service.models.schemas import ModelReply, Reference, VariantQuery
from keynodes_service.models.serving import ServingDep
from keynodes_service.models.store import read_file, save_version
from keynodes_service.models.wire import HEADERS, attachment, file_headers, with_digest
from keynodes_service.projects.quotas import check_room
from keynodes_service.web.bodies import Body, table_body
from keynodes_service.web.budget import Cost, Turn
from keynodes_service.web.routing import api_router

# A file holds the weights and some training rows, so a key that only predicts may not have it.
router = api_router("Models", role="train")

_BYTES = "application/octet-stream"
_FILE_BODY = table_body(None)
del _FILE_BODY["requestBody"]["content"]["application/json"]


class ExportQuery(VariantQuery):
    format: Literal["keynodes", "onnx"] = "keynodes"


class ImportQuery(Schema):
    name: str | None = Field(
        None,
        pattern=MODEL_NAME,
        description="A name used before gets its next version. Default: `imported-TARGET`.",
    )


@router.get(
    "/v1/models/{ref}/export",
    response_class=Response,
    responses={200: {"content": {_BYTES: {}}, "headers": HEADERS}},
)
async def export_model(
    ref: Reference,
    query: Annotated[ExportQuery, Query()],
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
) -> Response:
    """`keynodes` is the whole model, for import or the library. `onnx` is one variant."""
    loaded = await serving.models.get(caller.project, ref)
    model, variant, warnings = loaded.model, query.variant, []

    def stored_file(_: Turn) -> bytes:
        """Not written anew, so that it has the version's digest."""
        with serving.database.read() as connection:
            return read_file(connection, loaded.version.id)

    scope, receive, cost = request.scope, request.receive, Cost.of_stored(model.nbytes)
    if query.format == "onnx":
        data = await serving.aside(scope, receive, lambda _: model.to_onnx(variant), cost)
    else:
        if variant:
            candidates(model.description, variant)
            warnings = [f"A Keynodes file holds every variant. Name `{variant}` when you predict."]
        data, variant = await serving.aside(scope, receive, stored_file, cost), None
    headers = file_headers(loaded.reference, variant, warnings)
    headers |= attachment(loaded.reference, f"{f'-{variant}' if variant else ''}.{query.format}")
    return with_digest(Response(data, headers=headers, media_type=_BYTES), loaded.version)


@router.post("/v1/models/import", status_code=201, openapi_extra=_FILE_BODY)
async def import_model(
    request: Request,
    response: Response,
    query: Annotated[ImportQuery, Query()],
    caller: CallerDep,
    serving: ServingDep,
) -> ModelReply:
    """Store an exported `keynodes` file as a new version. One that is damaged is a 422."""

    def store(turn: Turn) -> ModelReply:
        data = body.upload(turn).data
        model = keynodes.Model.from_bytes(data, serving.limits)
        warm_up(model)  # One that cannot answer must not become a name's newest version.
        project, limits, name = caller.project, serving.limits, query.name
        with serving.database.write() as connection:
            check_room(connection, project, limits, new_bytes=len(data), lock=True)
            if name is None:
                wanted = default_model_name("imported", model.description.targets)
                name = free_name(connection, project, wanted, signature_of_model(model), limits)
            version = save_version(connection, caller, name, model, data)
            return get_model(connection, project, version.reference)

    with await Body.receive(request.scope, request.receive, serving.limits.upload_bytes) as body:
        stored = await serving.aside(request.scope, request.receive, store, body.cost)
    serving.models.references.changed(caller.project, stored.name)
    log("model imported", model=f"{stored.name}@{stored.version}")
    response.headers["Location"] = f"/v1/models/{stored.name}@{stored.version}"
    return stored
