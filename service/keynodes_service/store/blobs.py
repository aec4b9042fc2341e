"""Large byte strings, kept in pieces so that no driver handles a huge value."""

import io

from sqlalchemy import Connection, bindparam, delete, insert, select

from keynodes_service.store.tables import blobs

PIECE_BYTES = 4 * 2**20

_INSERT = insert(blobs)
_SELECT = select(blobs.c.data).where(blobs.c.id == bindparam("id")).order_by(blobs.c.piece)


def write_blob(connection: Connection, blob_id: str, data: bytes) -> None:
    for piece, start in enumerate(range(0, max(len(data), 1), PIECE_BYTES)):
        row = {"id": blob_id, "piece": piece, "data": data[start : start + PIECE_BYTES]}
        connection.execute(_INSERT, row)


def read_blob(connection: Connection, blob_id: str) -> bytes | None:
    """All of a blob or None, even while it is being deleted: one statement reads it."""
    whole, found = io.BytesIO(), False
    for piece in connection.scalars(_SELECT, {"id": blob_id}):
        whole.write(piece)
        found = True
    return whole.getvalue() if found else None


def delete_blob(connection: Connection, blob_id: str) -> None:
    connection.execute(delete(blobs).where(blobs.c.id == blob_id))
