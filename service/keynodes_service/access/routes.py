from keynodes_service.access import keys
from keynodes_service.access.guard import CallerDep
from keynodes_service.access.keys import Key, KeyRequest, NewKey
from keynodes_service.context import ContextDep
from keynodes_service.logs import log
from keynodes_service.web.paging import Page
from keynodes_service.web.routing import api_router

router = api_router("Keys", role="admin")


@router.post("/v1/keys", status_code=201)
def create_key(request: KeyRequest, caller: CallerDep, context: ContextDep) -> NewKey:
    """From the first key on, every route that touches data needs one."""
    with context.database.write() as connection:
        key = keys.create_key(connection, request, by=caller)
    context.keyring.refresh()
    log("key created", key_id=key.id, role=key.role, project=key.project)
    return key


@router.get("/v1/keys")
def list_keys(context: ContextDep) -> Page[Key]:
    """Those of every project."""
    with context.database.read() as connection:
        return Page(items=keys.list_keys(connection), next_cursor=None)


@router.delete("/v1/keys/{key_id}", status_code=204)
def revoke_key(key_id: str, caller: CallerDep, context: ContextDep) -> None:
    """Revoking the last key does not open the service again."""
    key = context.database.free(keys.revoke_key, key_id, by=caller)
    context.keyring.refresh()
    log("key revoked", key_id=key.id)
