"""Takes predictions straight to their handlers: FastAPI's routing would cost more than they do.

The same handlers stand behind FastAPI's routes, which describe them in the OpenAPI spec.
"""

import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from keynodes_service.context import Context
from keynodes_service.inference_protocol.infer import infer
from keynodes_service.models.serving import Serving
from keynodes_service.monitoring.metrics import ModelMetrics
from keynodes_service.predictions.predict import predict
from keynodes_service.web.edge import ROUTE

_predict_path = re.compile(r"/v1/models/([^/]+)/predict").fullmatch
_infer_path = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?/infer").fullmatch

# A small request needs the interpreter back several times, and by default waits 5 ms each time
# that a thread with a large one holds it.
_SWITCH_SECONDS = 0.0005


@asynccontextmanager
async def lifespan(api: FastAPI) -> AsyncIterator[None]:
    serving: Serving = api.state.serving
    sys.setswitchinterval(_SWITCH_SECONDS)
    async with serving.running():
        yield


def fast_path(api: FastAPI, context: Context) -> ASGIApp:
    serving = api.state.serving = Serving(context, ModelMetrics(api.state.metrics.registry))
    admit = context.keyring.admit

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await api(scope, receive, send)
        if path := _predict_path(scope["path"]):
            scope[ROUTE] = "/v1/models/{ref}/predict"
            await admit(scope, "predict")
            reply = await predict(serving, path[1], scope, receive)
        elif path := _infer_path(scope["path"]):
            name, version = path.groups()
            scope[ROUTE] = (
                "/v2/models/{name}/versions/{version}/infer"
                if version
                else "/v2/models/{name}/infer"
            )
            await admit(scope, "predict")
            reply = await infer(serving, f"{name}@{version}" if version else name, scope, receive)
        else:
            return await api(scope, receive, send)
        return await reply(scope, receive, send)

    return app
