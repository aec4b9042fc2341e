"""Large byte strings, kept in pieces.

A piece at a time bounds a driver's memory, SQLite's journal, and how long others wait for a lock.
"""

import io
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate

from sqlalchemy import Connection, bindparam, delete, func, insert, literal, select, update

from keynodes_service.errors import BusyError
from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_service.store.tables import blobs, loose_blobs, now

PIECE_BYTES = 4 * 2**20
# How long the pieces of an upload outlast a writer that has fallen silent.
_LOOSE_SECONDS = 600

_Buffer = bytes | memoryview

_INSERT = insert(blobs)
_LAST_PIECE = select(func.max(blobs.c.piece)).where(blobs.c.id == bindparam("id"))
_PIECE = select(blobs.c.data).filter_by(id=bindparam("id"), piece=bindparam("piece"))
EXPIRED = select(loose_blobs.c.id).where(loose_blobs.c.expires_at <= now())


def write_blob(connection: Connection, blob_id: str, *data: _Buffer) -> None:
    for row in _pieces(blob_id, data):
        connection.execute(_INSERT, row)


@contextmanager
def storing(database: Database, blob_id: str, *data: _Buffer) -> Iterator[Connection]:
    """A transaction that gives `data` its owner. Large data is written beforehand."""
    if sum(map(len, data)) <= PIECE_BYTES:
        with database.write() as connection:
            yield connection
            write_blob(connection, blob_id, *data)
        return
    own = update(loose_blobs).filter_by(id=blob_id)
    renew = own.where(loose_blobs.c.expires_at > now()).values(expires_at=now() + _LOOSE_SECONDS)

    def hold(connection: Connection) -> None:
        if not connection.execute(renew).rowcount:
            raise BusyError("Storing the upload took too long. Send it again.")

    with database.write() as connection:
        connection.execute(
            insert(loose_blobs).values(id=blob_id, expires_at=now() + _LOOSE_SECONDS)
        )
    try:
        for row in _pieces(blob_id, data):
            with database.write() as connection:
                hold(connection)
                connection.execute(_INSERT, row)
        with database.write() as connection:
            hold(connection)
            yield connection
            connection.execute(delete(loose_blobs).filter_by(id=blob_id))
    except BaseException:
        with suppress(*UNAVAILABLE):  # Then the sweeper does it.
            database.free(lambda connection: connection.execute(own.values(expires_at=0)))
            purge_loose_blobs(database)
        raise


def read_blob(connection: Connection, blob_id: str) -> bytes | None:
    """All of a blob or None, even while it is being deleted, since its first piece goes first."""
    whole = io.BytesIO()
    for number in range((connection.scalar(_LAST_PIECE, {"id": blob_id}) or 0) + 1):
        piece = connection.scalar(_PIECE, {"id": blob_id, "piece": number})
        if piece is None:
            return None
        whole.write(piece)
    return whole.getvalue()


def delete_blobs(connection: Connection, ids: Sequence[str]) -> None:
    """Only marks most of it: call `purge_loose_blobs` after the transaction."""
    # One piece goes now, so that even a full database has room for the marks.
    connection.execute(delete(blobs).where(blobs.c.id.in_(ids[:1]), blobs.c.piece == 0))
    left = select(blobs.c.id, literal(0.0)).where(blobs.c.id.in_(ids)).distinct()
    connection.execute(insert(loose_blobs).from_select(["id", "expires_at"], left))


def purge_loose_blobs(database: Database, most_pieces: float = math.inf) -> None:
    while most_pieces > 0:
        with database.read() as connection:
            blob_id = connection.scalar(EXPIRED.limit(1))
        if blob_id is None:
            return
        database.free(_delete_a_piece, blob_id)
        most_pieces -= 1


def _delete_a_piece(connection: Connection, blob_id: str) -> None:
    if connection.scalar(EXPIRED.filter_by(id=blob_id).with_for_update()) is None:
        return
    # After the first, from the end: SQLite then need not move pages to shrink its file.
    order = (blobs.c.piece != 0, blobs.c.piece.desc())
    left = connection.scalars(select(blobs.c.piece).filter_by(id=blob_id).order_by(*order)).all()
    if left:
        connection.execute(delete(blobs).filter_by(id=blob_id, piece=left[0]))
    if len(left) <= 1:
        connection.execute(delete(loose_blobs).filter_by(id=blob_id))


def _pieces(blob_id: str, data: Sequence[_Buffer]) -> Iterator[dict[str, object]]:
    """The buffers end to end. Only one piece of them is copied at a time."""
    starts = [0, *accumulate(map(len, data))]
    for piece, start in enumerate(range(0, max(starts[-1], 1), PIECE_BYTES)):
        end = start + PIECE_BYTES
        within = range(bisect_right(starts, start) - 1, min(bisect_left(starts, end), len(data)))
        parts = [memoryview(data[i])[max(start - starts[i], 0) : end - starts[i]] for i in within]
        yield {"id": blob_id, "piece": piece, "data": b"".join(parts)}
