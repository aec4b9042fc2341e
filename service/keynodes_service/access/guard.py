"""Dependencies that hold a route to a role: `dependencies=[needs("train")]`."""

from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from keynodes_service.access.caller import CALLER, Caller, Role
from keynodes_service.context import context_of

# Only puts the scheme in the OpenAPI page; the keyring reads the header.
_BEARER = HTTPBearer(auto_error=False, scheme_name="API key")


def needs(role: Role) -> Any:
    async def caller(request: Request, _: Annotated[object, Depends(_BEARER)]) -> Caller:
        context = await context_of(request)
        return await context.keyring.admit(request.scope, role)

    return Depends(caller)


async def _caller_of(request: Request) -> Caller:
    caller: Caller = request.scope[CALLER]
    return caller


# For a route that `needs` a role. All that it reads or writes must be in `caller.project`.
CallerDep = Annotated[Caller, Depends(_caller_of)]
