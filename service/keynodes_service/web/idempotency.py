"""Requests that are safe to repeat: the row that the first one made answers the others."""

import hashlib
import re
from collections.abc import Callable
from typing import Annotated

from fastapi import Header
from sqlalchemy import Table, exc, select

from keynodes.errors import InputError, KeynodesError
from keynodes_service.access.caller import Caller
from keynodes_service.store.database import Database
from keynodes_service.store.tables import AnyRow

IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="A repeat returns what the first made."),
]


def make_once[Made](
    database: Database,
    table: Table,
    caller: Caller,
    key: str | None,
    request: Callable[[], bytes],
    make: Callable[[dict[str, str]], Made],
    of_row: Callable[[AnyRow], Made],
    is_same: Callable[[AnyRow], bool] = lambda _: False,
) -> tuple[Made, bool]:
    """What was made, and whether it is new. `make` must store the columns that it is given.

    A repeat is known by the digest of `request`, or else by `is_same`.
    """
    if key is None:
        return make({}), True
    # Two callers who both count from 1 must not get each other's rows.
    stored_key = hashlib.sha256(f"{caller.key_id}:{_unquoted(key)}".encode()).hexdigest()
    digest = hashlib.sha256(request()).hexdigest()

    def earlier() -> AnyRow | None:
        with database.read() as connection:
            row = connection.execute(select(table).filter_by(idempotency_key=stored_key)).first()
        if row and row.request_digest != digest and not is_same(row):
            kind = table.name.removesuffix("s")
            raise InputError(
                f"This Idempotency-Key was used for {kind} {row.id}, with another body."
            )
        return row

    if (row := earlier()) is None:
        try:
            return make({"idempotency_key": stored_key, "request_digest": digest}), True
        except exc.IntegrityError, KeynodesError:
            # Its twin may have been stored in the meantime, and have taken the last room.
            if (row := earlier()) is None:
                raise
    return of_row(row), False


def _unquoted(key: str) -> str:
    """The header's standard form is a quoted string (RFC 8941), but most clients send it bare."""
    quoted = re.fullmatch(r'"((?:[^"\\]|\\["\\])+)"', key)
    return re.sub(r"\\(.)", r"\1", quoted[1]) if quoted else key
