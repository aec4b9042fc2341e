"""Request bodies, read within a limit."""

import io
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Any

from python_multipart import FormParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope

from keynodes.errors import InputError, LimitError
from keynodes.limits import Limits
from keynodes.tables.formats.text import pieces_of

_FILE = {"type": "string", "format": "binary"}
_MOST_FORM_PARTS = 100


@dataclass(frozen=True)
class Upload:
    data: bytes
    filename: str | None = None


async def read_body(scope: Scope, receive: Receive, limit: int) -> bytes:
    """The whole body. One that declares more than `limit` bytes is refused unread."""
    for name, value in scope["headers"]:
        if name == b"content-length" and int(value) > limit:
            raise _too_large(limit)
    whole = None
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        chunk: bytes = message.get("body", b"")
        more = message.get("more_body", False)
        if whole is None:
            if not more and len(chunk) <= limit:
                return chunk
            whole = io.BytesIO()
        if whole.tell() + len(chunk) > limit:
            raise _too_large(limit)
        whole.write(chunk)
        if not more:
            return whole.getvalue()


async def read_upload(request: Request, limits: Limits) -> Upload:
    """A file: the multipart field `file`, or else the body, whatever its Content-Type says."""
    return (await read_uploads(request, limits))["file"]


async def read_uploads(
    request: Request, limits: Limits, others: Sequence[str] = ()
) -> dict[str, Upload]:
    """As `read_upload`, by field. A form may have `others` beside `file`, or instead of it."""
    body = await read_body(request.scope, request.receive, limits.upload_bytes)
    if not (boundary := _boundary(request, body)):
        return {"file": Upload(body)}
    fields = await run_in_threadpool(_file_fields, io.BytesIO(body), boundary, others, len(body))
    uploads = {}
    for name, (file, filename) in fields.items():
        # `getvalue` makes no copy, where `read` would hold the interpreter for all of one.
        assert isinstance(file, io.BytesIO)
        uploads[name] = Upload(file.getvalue(), filename)
    return uploads


async def spool_upload(request: Request, limits: Limits) -> IO[bytes]:
    """As `read_upload`, into a temporary file that the caller closes."""
    if int(request.headers.get("content-length", 0)) > limits.upload_bytes:
        raise _too_large(limits.upload_bytes)
    with ExitStack() as unwanted:
        body = unwanted.enter_context(tempfile.TemporaryFile())
        async for chunk in request.stream():
            if body.tell() + len(chunk) > limits.upload_bytes:
                raise _too_large(limits.upload_bytes)
            body.write(chunk)
        body.seek(0)
        if boundary := _boundary(request, body.read(4096)):
            fields = await run_in_threadpool(_file_fields, body, boundary, (), 0)
            return fields["file"][0]
        unwanted.pop_all()
    return body


def _boundary(request: Request, body: bytes) -> bytes | None:
    """That of a form. A body that only claims to be one has none."""
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    boundary = parameters.get(b"boundary")
    is_form = kind.lower() == b"multipart/form-data"
    return boundary if is_form and boundary and b"--" + boundary in body[:4096] else None


def table_body(example: object) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes a table, with a JSON example."""
    form = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
    content = {
        "multipart/form-data": {"schema": form},
        "application/json": {"schema": {"type": "object"}, "example": example},
        "application/octet-stream": {"schema": _FILE},
    }
    return {"requestBody": {"required": True, "content": content}}


def _too_large(limit: int) -> LimitError:
    return LimitError(f"The request's body is larger than the limit of {limit:,} bytes.")


def _file_fields(
    body: IO[bytes], boundary: bytes, others: Sequence[str], most_in_memory: int
) -> dict[str, tuple[IO[bytes], str | None]]:
    """Each field's content and file name."""
    parts: list[tuple[bytes | None, tuple[IO[bytes], str | None]]] = []
    ended = []

    def add(name: bytes | None, content: IO[bytes], filename: str | None) -> None:
        parts.append((name, (content, filename)))
        if len(parts) > _MOST_FORM_PARTS:
            raise LimitError(f"The form has more than {_MOST_FORM_PARTS} fields.")

    def on_field(field: Field) -> None:
        add(field.field_name, io.BytesIO(field.value or b""), None)

    def on_file(file: File) -> None:
        add(file.field_name, file.file_object, (file.file_name or b"").decode(errors="replace"))

    try:
        parser = FormParser(
            "multipart/form-data",
            on_field,
            on_file,
            on_end=lambda: ended.append(True),
            boundary=boundary,
            config={"MAX_MEMORY_FILE_SIZE": most_in_memory},
        )
        # In pieces, so that the event loop gets the interpreter in between.
        for piece in pieces_of(body):
            parser.write(piece)
    except FormParserError as error:
        raise InputError(f"The multipart form is malformed: {error}") from None
    if not ended:
        raise InputError("The multipart form is cut short: its last boundary is missing.")
    names = [(name or b"").decode(errors="replace") for name, _ in parts]
    if not names or len({"file", *others}.intersection(names)) < len(names):
        more = "".join(f" or {name!r}" for name in others)
        wanted = f"fields named 'file'{more}" if others else "one field, named 'file'"
        raise InputError(
            f"The form must have just {wanted}, and it has {names}. Options go in the query string."
        )
    return {name: upload for name, (_, upload) in zip(names, parts, strict=True)}
