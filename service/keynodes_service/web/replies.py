"""Large replies wait on disk, so that a caller who reads slowly holds no memory."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

from starlette.responses import Response, StreamingResponse

from keynodes_service.errors import StorageFullError

_LARGE_BYTES = 2**23
_SENT_BYTES = 2**20


def spooled(reply: Response) -> Response:
    if len(getattr(reply, "body", b"")) <= _LARGE_BYTES:
        return reply
    try:
        with ExitStack() as on_failure:
            file = on_failure.enter_context(tempfile.TemporaryFile())
            file.write(reply.body)
            file.flush()
            on_failure.pop_all()
    except OSError as error:
        raise no_temporary_space(error) from None
    return StreamingResponse(sent_pieces(file), reply.status_code, reply.headers)


def sent_pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while piece := file.read(_SENT_BYTES):
            yield piece


def no_temporary_space(error: OSError) -> StorageFullError:
    cause = error.strerror or error
    return StorageFullError(f"The server's temporary folder cannot hold the file: {cause}.")
