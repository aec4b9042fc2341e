"""The router that every resource uses: closed by default, and strict about JSON."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute

from keynodes.tables import parse_json
from keynodes_service.access.caller import Role
from keynodes_service.access.guard import needs
from keynodes_service.context import context_of
from keynodes_service.web.bodies import Body
from keynodes_service.web.problems import MEDIA_TYPE, Problem

# Of a body that holds options rather than a table.
JSON_BODY_BYTES = 4 * 2**20

PageSize = Annotated[int, Query(ge=1, le=1000, description="How many items a page holds.")]
Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,18}$", description="The last page's `next_cursor`.")
]

_PROBLEM = {"content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}


def api_router(tag: str, *, role: Role) -> APIRouter:
    """Routes that need at least `role`. One route can ask for more with `needs`."""
    return APIRouter(
        tags=[tag],
        dependencies=[needs(role)],
        route_class=_JsonRoute,
        generate_unique_id_function=lambda route: route.name,
        responses={
            "4XX": {"description": "The request is refused; `detail` says why.", **_PROBLEM},
            "5XX": {
                "description": "The service is busy, or its database is away or full.",
                **_PROBLEM,
            },
        },
    )


class _JsonRoute(APIRoute):
    """Reads a declared body as JSON whatever its Content-Type, as `curl -d` needs."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        async def parse_then_handle(request: Request) -> Response:
            context = await context_of(request)
            # FastAPI reads the body before it runs any dependency.
            await context.keyring.admit(request.scope, "predict")
            with await Body.receive(request.scope, request.receive, JSON_BODY_BYTES) as received:
                body = received.read()
            parsed = parse_json(body, context.settings.limits) if body else None
            return await handle(_ParsedRequest(request, body, parsed))

        return parse_then_handle


class _ParsedRequest(Request):
    def __init__(self, request: Request, body: bytes, parsed: object) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._body = body
        self._json = parsed
