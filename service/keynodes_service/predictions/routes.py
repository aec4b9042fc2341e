from typing import IO, Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from keynodes.forecasting.results import Fitted, FutureRows
from keynodes.results.evaluation import HeldOutFit, ResponseCurves
from keynodes.tables import (
    expanded_bytes,
    read_parts,
)
from keynodes.tables.formats.signatures import XLS, ZIP, is_json
from keynodes_service.access.guard import CallerDep, needs
from keynodes_service.context import ContextDep
from keynodes_service.inference_protocol.routes import router as protocol_router
from keynodes_service.models.loaded import Loaded
from keynodes_service.models.schemas import Reference, VariantQuery
from keynodes_service.models.serving import ServingDep
from keynodes_service.models.wire import HEADERS, or_csv, with_digest
from keynodes_service.monitoring.schemas import EvaluateQuery, EvaluationReply
from keynodes_service.predictions.evaluate import evaluate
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
)
from keynodes_service.predictions.score import PARQUET, score
from keynodes_service.web.bodies import Body, table_body
from keynodes_service.web.budget import Cost, Turn
from keynodes_service.web.replies import no_temporary_space
from keynodes_service.web.routing import api_router

v1 = api_router("Predictions", role="predict")

_ROWS = {"rows": [{"age": 28, "cement": 540}]}
# What scoring holds of a file that it reads a part at a time.
_SCORING_BYTES = 2**25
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
    serving: ServingDep,
) -> Response:
    """Predict for a file of any number of rows. The reply is whole, or else an error."""
    loaded = await serving.answering(request.scope, ref)
    loaded.check_takes_rows()
    scope, receive, limits = request.scope, request.receive, serving.limits

    def work(turn: Turn) -> Response:
        try:
            file = body.file()
            turn.expect(_cost_of_scoring(loaded, file, query.explain))
            return score(loaded, read_parts(file, query, limits), query, turn.check)
        except OSError as error:
            raise no_temporary_space(error) from error

    with await Body.receive(scope, receive, limits.upload_bytes) as body:
        first = body.cost._replace(memory_bytes=min(body.cost.memory_bytes, _SCORING_BYTES))
        reply = await serving.budget.run(scope, receive, work, first, limits.score_seconds)
    return with_digest(reply, loaded.version)


@v1.post(
    "/v1/models/{ref}/evaluate",
    name="evaluate",
    openapi_extra=table_body({"dataset_id": "5f0c9a1e7b3d2c4a6e8f1b0d"}),
)
async def evaluate_table(
    ref: Reference,
    query: Annotated[EvaluateQuery, Query()],
    request: Request,
    context: ContextDep,
    serving: ServingDep,
) -> EvaluationReply:
    """Each variant's metrics on a table that has the target, or on a dataset (role `train`)."""
    return await evaluate(context, serving, ref, query, request)


@v1.get("/v1/models/{ref}/curves")
async def get_curves(
    ref: Reference,
    query: Annotated[VariantQuery, Query()],
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
) -> ResponseCurves:
    """How the average prediction moves with each key node, or each input of a variant."""
    model = (await serving.models.get(caller.project, ref)).model
    return await serving.aside(
        request.scope, request.receive, lambda _: model.response_curves(query.variant)
    )


@v1.get("/v1/models/{ref}/fit", dependencies=[needs("train")])
async def get_fit(
    ref: Reference,
    query: Annotated[VariantQuery, Query()],
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
) -> HeldOutFit:
    """Actual beside predicted values for held-out training rows, or the confusion of classes."""
    model = (await serving.models.get(caller.project, ref)).model
    return await serving.aside(
        request.scope, request.receive, lambda _: model.held_out_fit(query.variant)
    )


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
    serving: ServingDep,
) -> Response:
    """With `{}`, continues the training series. With `history` rows, or a file of them, those.

    A form may have the covariates' coming values as a file, in the field `future`.
    """
    loaded, limits = await serving.answering(request.scope, ref), serving.limits
    as_csv = query.wants_csv(request.headers.get("accept", ""))

    def work(turn: Turn) -> Response:
        files = body.uploads(turn, ["future"])
        past, future = (files[name].data if name in files else None for name in ("file", "future"))
        return forecast(loaded, past or b"", future, query, as_csv, limits)

    with await Body.receive(request.scope, request.receive, limits.upload_bytes) as body:
        reply = await serving.aside(request.scope, request.receive, work, body.cost)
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

    def rows(_: Turn) -> Response:
        # It brings numba with it, which would slow the server's start.
        from keynodes.forecasting.forecaster import future_rows

        return future_reply(future_rows(model, query.variant), as_csv)

    return await serving.aside(request.scope, request.receive, rows)


@v1.get("/v1/models/{ref}/fitted", dependencies=[needs("train")])
async def get_fitted(
    ref: Reference,
    query: Annotated[FittedQuery, Query()],
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
) -> Fitted:
    """A training series of a forecasting model, beside its one-step forecasts."""
    model = (await serving.models.get(caller.project, ref)).model

    def fit(_: Turn) -> Fitted:
        # It brings numba with it, which would slow the server's start.
        from keynodes.forecasting.forecaster import fitted

        return fitted(model, query.series, query.variant)

    return await serving.aside(request.scope, request.receive, fit)


def _cost_of_scoring(loaded: Loaded, file: IO[bytes], explain: bool) -> Cost:
    size = expanded_bytes(file)
    file.seek(0)
    top = file.read(4096)
    is_read_whole = is_json(top) or top.startswith((ZIP, XLS))
    memory, seconds = Cost.of_reading(size)
    # The rows are not counted yet, so a cell is taken to have 8 bytes.
    seconds += loaded.cost(size // (8 * len(loaded.model.description.inputs)), explain).seconds
    return Cost(memory if is_read_whole else min(memory, _SCORING_BYTES), seconds)


router = APIRouter()
router.include_router(v1)
router.include_router(protocol_router)
