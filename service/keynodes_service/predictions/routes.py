import io
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from starlette.exceptions import HTTPException

from keynodes.errors import InputError
from keynodes.forecasting.results import Fitted, FutureRows
from keynodes.limits import Limits
from keynodes.results.evaluation import Evaluation, HeldOutFit, ResponseCurves
from keynodes.tables import ReadOptions, parse_json, read_cells, read_parts
from keynodes_service.access.guard import CallerDep, needs
from keynodes_service.context import ContextDep
from keynodes_service.datasets.queries import get_summary, load_table
from keynodes_service.inference_protocol.routes import router as protocol_router
from keynodes_service.models.schemas import Reference, VariantQuery
from keynodes_service.models.serving import ServingDep
from keynodes_service.models.wire import HEADERS, or_csv, validated, with_digest
from keynodes_service.predictions.forecast import forecast, future_reply
from keynodes_service.predictions.predict import predict
from keynodes_service.predictions.schemas import (
    FittedQuery,
    ForecastQuery,
    ForecastReply,
    ForecastRequest,
    FutureQuery,
    PredictQuery,
    PredictReply,
    ScoreQuery,
    StoredDataset,
)
from keynodes_service.predictions.score import PARQUET, score
from keynodes_service.web.bodies import read_upload, read_uploads, spool_upload, table_body
from keynodes_service.web.routing import api_router

v1 = api_router("Predictions", role="predict")

_ROWS = {"rows": [{"age": 28, "cement": 540}]}
_SCORES = {"text/csv": {"example": "id,prediction\nA-1,61.9\n"}, PARQUET: {}}


def _forecast_body() -> dict[str, Any]:
    extra = table_body({"history": [{"month": "2026-12-01", "sales": 112}], "interval": 0.8})
    extra["requestBody"]["required"] = False
    content = extra["requestBody"]["content"]
    content["application/json"]["schema"] = ForecastRequest.model_json_schema()
    form = content["multipart/form-data"]["schema"]
    form["properties"]["future"] = form["properties"]["file"]
    del form["required"]
    return extra


@v1.post(
    "/v1/models/{ref}/predict",
    name="predict",
    response_model=PredictReply,
    responses=or_csv("prediction\n61.9\n"),
    openapi_extra=table_body(_ROWS),
)
async def predict_rows(
    ref: Reference, _: Annotated[PredictQuery, Query()], request: Request, serving: ServingDep
) -> Response:
    """Takes `{"rows": […]}`, `{"columns": {…}}` or a file. Columns match by name."""
    return await predict(serving, ref, request.scope, request.receive)


@v1.post(
    "/v1/models/{ref}/score",
    name="score",
    response_class=Response,
    responses={200: {"content": _SCORES, "headers": HEADERS}},
    openapi_extra=table_body(_ROWS),
)
async def score_file(
    ref: Reference,
    query: Annotated[ScoreQuery, Query()],
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
) -> Response:
    """Predict for a file of any number of rows. The reply is whole, or else an error."""
    loaded = await serving.models.get(caller.project, ref)
    loaded.check_takes_rows()
    try:
        with await spool_upload(request, serving.limits) as file:
            reply = await serving.aside(
                lambda: score(loaded, read_parts(file, query, serving.limits), query),
                file.seek(0, io.SEEK_END),
            )
    except OSError as error:
        raise HTTPException(
            507, f"The server's temporary folder cannot hold the file: {error.strerror or error}."
        ) from error
    return with_digest(reply, loaded.version)


@v1.post(
    "/v1/models/{ref}/evaluate",
    openapi_extra=table_body({"dataset_id": "5f0c9a1e7b3d2c4a6e8f1b0d"}),
)
async def evaluate(
    ref: Reference,
    query: Annotated[ReadOptions, Query()],
    request: Request,
    context: ContextDep,
    caller: CallerDep,
    serving: ServingDep,
) -> Evaluation:
    """Each variant's metrics on a table that has the target, or on a dataset (role `train`)."""
    model, limits = (await serving.models.get(caller.project, ref)).model, serving.limits
    body = (await read_upload(request, limits)).data
    stored = _dataset_named_in(body, limits)
    if stored is None:
        return await serving.aside(
            lambda: model.evaluate(read_cells(body, query, limits)), len(body)
        )
    context.keyring.check(request.scope, "train")

    def size() -> int:
        with serving.database.read() as connection:
            return get_summary(connection, caller.project, stored.dataset_id).size_bytes

    def measure() -> Evaluation:
        with serving.database.read() as connection:
            table = load_table(connection, caller.project, stored.dataset_id)
        return model.evaluate(table)

    return await serving.aside(measure, await serving.aside(size))


@v1.get("/v1/models/{ref}/curves")
async def get_curves(
    ref: Reference, query: Annotated[VariantQuery, Query()], caller: CallerDep, serving: ServingDep
) -> ResponseCurves:
    """How the average prediction moves with each key node, or each input of a variant."""
    model = (await serving.models.get(caller.project, ref)).model
    return await serving.aside(lambda: model.response_curves(query.variant))


@v1.get("/v1/models/{ref}/fit", dependencies=[needs("train")])
async def get_fit(
    ref: Reference, query: Annotated[VariantQuery, Query()], caller: CallerDep, serving: ServingDep
) -> HeldOutFit:
    """Actual beside predicted values for held-out training rows, or the confusion of classes."""
    model = (await serving.models.get(caller.project, ref)).model
    return await serving.aside(lambda: model.held_out_fit(query.variant))


@v1.post(
    "/v1/models/{ref}/forecast",
    name="forecast",
    response_model=ForecastReply,
    responses=or_csv("time,value,lower,upper,mean\n2027-01-01,118.2,109.5,126.9,118.4\n"),
    openapi_extra=_forecast_body(),
)
async def forecast_series(
    ref: Reference,
    query: Annotated[ForecastQuery, Query()],
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
) -> Response:
    """With `{}`, continues the training series. With `history` rows, or a file of them, those.

    A form may have the covariates' coming values as a file, in the field `future`.
    """
    loaded, limits = await serving.models.get(caller.project, ref), serving.limits
    files = await read_uploads(request, limits, ["future"])
    body, future = (files[name].data if name in files else None for name in ("file", "future"))
    size = sum(len(upload.data) for upload in files.values())
    as_csv = query.wants_csv(request.headers.get("accept", ""))
    reply = await serving.aside(
        lambda: forecast(loaded, body or b"", future, query, as_csv, limits), size
    )
    return with_digest(reply, loaded.version)


@v1.get(
    "/v1/models/{ref}/future",
    response_model=FutureRows,
    responses=or_csv("shop,month,price\neast,2027-01-01,\n"),
)
async def get_future(
    ref: Reference,
    query: Annotated[FutureQuery, Query()],
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
) -> Response:
    """The rows that a forecast's `future` must hold, to fill in and send back."""
    model = (await serving.models.get(caller.project, ref)).model
    as_csv = query.wants_csv(request.headers.get("accept", ""))

    def rows() -> Response:
        # It brings numba with it, which would slow the server's start.
        from keynodes.forecasting.forecaster import future_rows

        return future_reply(future_rows(model, query.variant), as_csv)

    return await serving.aside(rows)


@v1.get("/v1/models/{ref}/fitted", dependencies=[needs("train")])
async def get_fitted(
    ref: Reference, query: Annotated[FittedQuery, Query()], caller: CallerDep, serving: ServingDep
) -> Fitted:
    """A training series of a forecasting model, beside its one-step forecasts."""
    model = (await serving.models.get(caller.project, ref)).model

    def fit() -> Fitted:
        # It brings numba with it, which would slow the server's start.
        from keynodes.forecasting.forecaster import fitted

        return fitted(model, query.series, query.variant)

    return await serving.aside(fit)


def _dataset_named_in(body: bytes, limits: Limits) -> StoredDataset | None:
    document = None
    if len(body) < 4096:
        with suppress(InputError):  # Then it is some other kind of table.
            document = parse_json(body, limits)
    # A table's column of that name would be a list.
    if isinstance(document, dict) and not isinstance(document.get("dataset_id", []), list):
        return validated(StoredDataset, document)
    return None


router = APIRouter()
router.include_router(v1)
router.include_router(protocol_router)
