"""What the routes of models share on the wire: JSON, the choice of CSV, and a file's headers."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import orjson
from pydantic import Field, ValidationError
from starlette.responses import Response

from keynodes.errors import InputError
from keynodes.schema import Schema
from keynodes_service.models.store import Version
from keynodes_service.web.problems import describe_mistakes

CSV = "text/csv; charset=utf-8"
# A proxy's default buffer for all of a reply's headers is 4 KiB.
_MOST_WARNING_BYTES = 3_000

_PIECE_ROWS = 2_000

HEADERS = {
    name: {"description": meaning, "schema": {"type": "string"}}
    for name, meaning in {
        "Keynodes-Model": "With a file: the version that answered.",
        "Keynodes-Digest": "With a file: that version's digest.",
        "Keynodes-Variant": "With a file: the variant that answered.",
        "Keynodes-Warnings": "With a file: the warnings as a JSON list, if there are any.",
    }.items()
}


class FormatQuery(Schema):
    format: Literal["json", "csv"] | None = Field(None, description="Overrides `Accept`.")

    def wants_csv(self, accept: str) -> bool:
        return self.format == "csv" if self.format else "csv" in accept and _prefers_csv(accept)


def validated[Valid: Schema](kind: type[Valid], given: object) -> Valid:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise InputError(describe_mistakes(error.errors())) from None


def to_json(reply: object) -> bytes:
    return orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)


def write_large(reply: dict[str, Any], rows: int) -> bytes:
    """As `to_json`, for a reply whose long values each have an item for each of `rows`.

    One call over all of it would hold the interpreter throughout.
    """
    if rows <= _PIECE_ROWS:
        return to_json(reply)

    def written(value: Any) -> Any:
        if not isinstance(value, list | np.ndarray) or len(value) != rows:
            return value
        starts = range(0, rows, _PIECE_ROWS)
        pieces = [to_json(value[start : start + _PIECE_ROWS])[1:-1] for start in starts]
        return orjson.Fragment(b"[%b]" % b",".join(pieces))

    return to_json({name: written(value) for name, value in reply.items()})


def or_csv(example: str) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI `responses` of a route that can also answer in CSV."""
    content = {"text/csv": {"schema": {"type": "string"}, "example": example}}
    return {200: {"content": content, "headers": HEADERS}}


def file_headers(reference: str, variant: str | None, warnings: Sequence[str]) -> dict[str, str]:
    headers = {"Keynodes-Model": reference}
    if variant:
        headers["Keynodes-Variant"] = variant
    shown, size = list[str](), 0
    for warning in warnings:
        # Escaped, a letter can take 12 bytes, and the first warning must always fit.
        while len(json.dumps(warning)) > _MOST_WARNING_BYTES // 2:
            warning = warning[: len(warning) * 3 // 4] + "…"
        size += len(json.dumps(warning)) + 2
        if size > _MOST_WARNING_BYTES:
            shown.append(f"{len(warnings) - len(shown):,} more warnings did not fit in the header.")
            break
        shown.append(warning)
    if shown:
        headers["Keynodes-Warnings"] = json.dumps(shown).replace("\x7f", "\\u007f")
    return headers


def with_digest(reply: Response, version: Version) -> Response:
    reply.headers["Keynodes-Digest"] = version.digest
    return reply


def attachment(reference: str, ending: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{reference.replace("@", "-")}{ending}"'}


@lru_cache(64)
def _prefers_csv(accept: str) -> bool:
    weights = {}
    for choice in accept.replace(" ", "").split(","):
        weight = choice.partition(";q=")[2].partition(";")[0]
        weights[choice.partition(";")[0]] = weight.rstrip("0.").rjust(1, "0") if weight else "1"
    # Weights run from 0 to 1, so their order as text is their order as numbers.
    return weights.get("text/csv", "0") > weights.get("application/json", "0")
