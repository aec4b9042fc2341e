"""Request bodies, received within a limit. A large one waits on disk until its turn comes."""

import io
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple, Self

from python_multipart import FormParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, parse_options_header
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from keynodes.errors import InputError, LimitError
from keynodes.tables import expanded_bytes
from keynodes.tables.formats.text import pieces_of
from keynodes_service.access.caller import CALLER
from keynodes_service.errors import TooManyError
from keynodes_service.web.budget import Cost, Turn
from keynodes_service.web.replies import no_temporary_space

# A body up to this size stays in memory. So much JSON is read in a millisecond or two.
SMALL_BYTES = 2**18

_FILE = {"type": "string", "format": "binary"}
_MOST_FORM_PARTS = 100
# A project's bodies on disk may add up to this, or to four of the largest.
_MOST_SPOOLED_BYTES = 2**32
_spooled_bytes = Counter[str]()


class Upload(NamedTuple):
    data: bytes
    filename: str | None = None


class Body:
    """Use it in a `with` block. Only `small` is quick enough for the event loop."""

    def __init__(self, scope: Scope) -> None:
        self.size = 0
        self.small: bytes | None = None
        self._scope = scope
        self._spool: IO[bytes] | None = None

    @classmethod
    async def receive(cls, scope: Scope, receive: Receive, limit: int) -> Self:
        """One that declares more than `limit` bytes is refused unread."""
        for name, value in scope["headers"]:
            if name == b"content-length" and int(value) > limit:
                raise _too_large(limit)
        body, pieces, more = cls(scope), [], True
        try:
            while more:
                message = await receive()
                if message["type"] != "http.request":
                    raise ClientDisconnect
                piece, more = message.get("body", b""), message.get("more_body", False)
                if body.size + len(piece) > limit:
                    raise _too_large(limit)
                body.size += len(piece)
                pieces.append(piece)
                if body.size > SMALL_BYTES:
                    body._write(b"".join(pieces), limit)
                    pieces.clear()
        except BaseException:
            body.__exit__()
            raise
        if body.size <= SMALL_BYTES:
            body.small = b"".join(pieces)
        return body

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.size > SMALL_BYTES:
            _spooled_bytes[self._scope[CALLER].project] -= self.size
        if self._spool:
            with suppress(OSError):  # On a full disk, it fails to flush once more.
                self._spool.close()

    @property
    def cost(self) -> Cost:
        return Cost.of_reading(self.size)

    def read(self) -> bytes:
        return self._open().read() if self.small is None else self.small

    def upload(self, turn: Turn) -> Upload:
        """A file: the multipart field `file`, or else the body, whatever its Content-Type says."""
        return self.uploads(turn)["file"]

    def uploads(self, turn: Turn, others: Sequence[str] = ()) -> dict[str, Upload]:
        """As `upload`, by field. A form may have `others` beside `file`, or instead of it."""
        if boundary := self._boundary():
            fields = _file_fields(self._open(), boundary, others, self.size)
            found = {name: Upload(_whole(file), title) for name, (file, title) in fields.items()}
        else:
            found = {"file": Upload(self.read())}
        turn.expect(Cost.of_reading(sum(expanded_bytes(one.data) for one in found.values())))
        return found

    def file(self) -> IO[bytes]:
        """As `upload`, but left on disk."""
        if boundary := self._boundary():
            return _file_fields(self._open(), boundary, (), SMALL_BYTES)["file"][0]
        return self._open()

    def _write(self, piece: bytes, limit: int) -> None:
        project = self._scope[CALLER].project
        _spooled_bytes[project] += len(piece)
        if _spooled_bytes[project] > max(_MOST_SPOOLED_BYTES, 4 * limit):
            raise TooManyError("The project is sending too many large files at once.")
        try:
            self._spool = self._spool or tempfile.TemporaryFile()  # noqa: SIM115
            self._spool.write(piece)
            self._spool.flush()
        except OSError as error:
            raise no_temporary_space(error) from None

    def _open(self) -> IO[bytes]:
        file = self._spool or io.BytesIO(self.small or b"")
        file.seek(0)
        return file

    def _boundary(self) -> bytes | None:
        """That of a form. A body that only claims to be one has none."""
        kind, parameters = parse_options_header(dict(self._scope["headers"]).get(b"content-type"))
        boundary = parameters.get(b"boundary")
        if kind.lower() == b"multipart/form-data" and boundary:
            return boundary if b"--" + boundary in self._open().read(4096) else None
        return None


def _whole(file: IO[bytes]) -> bytes:
    # `getvalue` makes no copy, where `read` would hold the interpreter for all of one.
    assert isinstance(file, io.BytesIO)
    return file.getvalue()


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
