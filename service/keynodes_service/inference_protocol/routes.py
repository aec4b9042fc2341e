from importlib.metadata import version as installed_version
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from keynodes.inference.variant_choice import candidates
from keynodes.results.description import InputDescription
from keynodes_service.access.guard import CallerDep, needs
from keynodes_service.context import ContextDep
from keynodes_service.inference_protocol.columns import tensor_names
from keynodes_service.inference_protocol.infer import infer
from keynodes_service.inference_protocol.schemas import (
    Error,
    InferenceReply,
    ModelMetadata,
    ModelReady,
    ServerMetadata,
    TensorMetadata,
)
from keynodes_service.inference_protocol.tensors import label_datatype
from keynodes_service.models.queries import version_numbers
from keynodes_service.models.schemas import VariantQuery
from keynodes_service.models.serving import Serving, ServingDep
from keynodes_service.models.wire import to_json
from keynodes_service.operations.routes import ready

router = APIRouter(
    tags=["Open Inference Protocol"],
    generate_unique_id_function=lambda route: route.name,
    responses={"4XX": {"model": Error}, "5XX": {"model": Error}},
)

Name = Annotated[str, Path(description="A model's name, or any reference.")]
Version = Annotated[str, Path(description="A version's number, or an alias.")]

_KEYED = [needs("predict")]
_EXAMPLE = {
    "inputs": [
        {"name": "age", "datatype": "FP64", "shape": [2], "data": [28, 90]},
        {"name": "site", "datatype": "BYTES", "shape": [2], "data": ["north", "south"]},
    ],
    "parameters": {"variant": "key"},
}
_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_JSON = {"application/json": {"schema": {"type": "object"}, "example": _EXAMPLE}}
_INFERENCE: dict[str, Any] = {
    "dependencies": _KEYED,
    "response_model": InferenceReply,
    "responses": {200: {"content": _BINARY}},
    "description": "One input tensor a column, by its name. The parameters are `variant`, "
    "`interval`, `explain` and `threshold`. Tensors may be sent and asked for as binary data.",
    "openapi_extra": {"requestBody": {"required": True, "content": _JSON | _BINARY}},
}


@router.get("/v2/health/live")
async def server_live() -> dict[str, bool]:
    """Needs no key."""
    return {"live": True}


@router.get("/v2/health/ready")
async def server_ready(context: ContextDep, serving: ServingDep) -> dict[str, bool]:
    """As `/health/ready`. Needs no key."""
    await ready(context, serving)
    return {"live": True, "ready": True}


@router.get("/v2", dependencies=_KEYED)
def server_metadata() -> ServerMetadata:
    return ServerMetadata(
        name="keynodes", version=installed_version("keynodes"), extensions=["binary_tensor_data"]
    )


@router.get("/v2/models/{name}", dependencies=_KEYED)
async def model_metadata(
    name: Name, query: Annotated[VariantQuery, Query()], caller: CallerDep, serving: ServingDep
) -> ModelMetadata:
    """The tensors of `full`, or of the variant named."""
    return await _metadata(serving, caller.project, name, query.variant)


@router.get("/v2/models/{name}/versions/{version}", dependencies=_KEYED)
async def version_metadata(
    name: Name,
    version: Version,
    query: Annotated[VariantQuery, Query()],
    caller: CallerDep,
    serving: ServingDep,
) -> ModelMetadata:
    return await _metadata(serving, caller.project, f"{name}@{version}", query.variant)


@router.get("/v2/models/{name}/ready", dependencies=_KEYED)
async def model_ready(name: Name, caller: CallerDep, serving: ServingDep) -> ModelReady:
    """Loads the model, so the next request does not wait for that."""
    loaded = await serving.models.get(caller.project, name)
    return ModelReady(name=loaded.version.name, ready=True)


@router.get("/v2/models/{name}/versions/{version}/ready", dependencies=_KEYED)
async def version_ready(
    name: Name, version: Version, caller: CallerDep, serving: ServingDep
) -> ModelReady:
    return await model_ready(f"{name}@{version}", caller, serving)


@router.post("/v2/models/{name}/infer", **_INFERENCE)
async def model_infer(name: Name, request: Request, serving: ServingDep) -> Response:
    return await infer(serving, name, request.scope, request.receive)


@router.post("/v2/models/{name}/versions/{version}/infer", **_INFERENCE)
async def version_infer(
    name: Name, version: Version, request: Request, serving: ServingDep
) -> Response:
    return await infer(serving, f"{name}@{version}", request.scope, request.receive)


async def _metadata(
    serving: Serving, project: str, reference: str, asked: str | None
) -> ModelMetadata:
    loaded = await serving.models.get(project, reference)
    loaded.check_takes_rows()
    about, name = loaded.model.description, loaded.version.name
    variant = candidates(about, asked or "full")[0]
    parameters = {
        "version": str(loaded.version.version),
        "digest": loaded.version.digest,
        "variant": variant.name,
    }
    if about.classes:
        parameters["classes"] = to_json(about.classes).decode()
        outputs = [
            TensorMetadata(name="prediction", datatype=label_datatype(about.classes), shape=[-1]),
            TensorMetadata(name="probabilities", datatype="FP64", shape=[-1, loaded.outputs]),
        ]
    else:
        shape = [-1] if loaded.outputs == 1 else [-1, loaded.outputs]
        outputs = [TensorMetadata(name="prediction", datatype="FP64", shape=shape)]

    def versions() -> list[str]:
        with serving.database.read() as connection:
            return list(map(str, version_numbers(connection, project, name)))

    columns = {one.name: one for one in about.request_columns}
    return ModelMetadata(
        name=name,
        versions=await run_in_threadpool(versions),
        platform="keynodes",
        inputs=[_input(columns[column]) for column in tensor_names(about, variant)],
        outputs=outputs,
        parameters=dict(parameters),
    )


def _input(column: InputDescription) -> TensorMetadata:
    """Numbers are FP64 even if they are whole, since only NaN can say that one is missing."""
    are_numbers = column.levels and label_datatype(column.levels) in ("INT64", "FP64")
    datatype = "FP64" if column.type == "number" or are_numbers else "BYTES"
    return TensorMetadata(name=column.name, datatype=datatype, shape=[-1])
