"""Puts the routes together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from keynodes_service import predictions
from keynodes_service.access.routes import router as keys_router
from keynodes_service.context import Context
from keynodes_service.dashboard.routes import router as dashboard_router
from keynodes_service.datasets.routes import router as datasets_router
from keynodes_service.jobs.routes import router as jobs_router
from keynodes_service.models.routes import router as models_router
from keynodes_service.monitoring.routes import router as monitoring_router
from keynodes_service.operations.metrics import RequestMetrics
from keynodes_service.operations.routes import router as operations_router
from keynodes_service.predictions.routes import router as predictions_router
from keynodes_service.projects.routes import router as projects_router
from keynodes_service.web.edge import Edge
from keynodes_service.web.problems import EXPECTED, problem_response

_DESCRIPTION = """
1. Upload a table with `POST /v1/datasets`.
2. Train on it with `POST /v1/jobs`, and wait with `GET /v1/jobs/{job_id}?wait=60`.
3. See which inputs matter at `GET /v1/models/{ref}/key-nodes`.
4. Predict from those alone with `POST /v1/models/{ref}/predict`.
"""


def create_app(context: Context) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(api: FastAPI) -> AsyncIterator[None]:
        refreshing = asyncio.create_task(context.keyring.keep_fresh())
        try:
            async with predictions.lifespan(api):
                yield
        finally:
            refreshing.cancel()
            context.budget.close()

    api = FastAPIOffline(
        title="Keynodes",
        version=version("keynodes"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        # Swagger UI would otherwise send the spec's address to a public validator.
        swagger_ui_parameters={"validatorUrl": None},
    )
    api.state.context = context
    api.state.metrics = RequestMetrics()
    for router in (
        datasets_router,
        jobs_router,
        models_router,
        predictions_router,
        monitoring_router,
        keys_router,
        projects_router,
        operations_router,
        dashboard_router,
    ):
        api.include_router(router)
    for kind in EXPECTED:
        api.add_exception_handler(kind, _reply_with_problem)
    api.add_exception_handler(Exception, _leave_to_the_edge)
    return Edge(
        predictions.fast_path(api, context),
        context.keyring,
        api.state.metrics,
        log_all=context.settings.log_level == "debug",
    )


async def _reply_with_problem(request: Request, error: Exception) -> Response:
    return problem_response(error, request.scope)


async def _leave_to_the_edge(request: Request, error: Exception) -> Response:
    """Starlette raises an unexpected error again after this, and `Edge` answers it."""
    raise error
