import orjson
from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool

from keynodes.tables import read_cells
from keynodes_service.context import ContextDep
from keynodes_service.models.store import load_model, resolve
from keynodes_service.web.bodies import read_uploaded, table_body
from keynodes_service.web.routing import api_router

router = api_router("Predictions", role="predict")

_EXAMPLE = {"rows": [{"age": 28, "cement": 540}]}


@router.post("/v1/models/{ref}/predict", openapi_extra=table_body(_EXAMPLE))
async def predict(
    ref: str, request: Request, context: ContextDep, variant: str | None = None
) -> Response:
    cells = await read_uploaded(request, context.settings.limits, read_cells)

    def answer() -> bytes:
        with context.database.read() as connection:
            version = resolve(connection, ref)
            model = load_model(connection, version.id, context.settings.limits)
        prediction = model.predict(cells, variant=variant)
        given = {name: value for name, value in vars(prediction).items() if value is not None}
        reply = {"model": version.reference, **given}
        return orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)

    return Response(await run_in_threadpool(answer), media_type="application/json")
