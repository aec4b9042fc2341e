"""The dashboard's files, each compressed when it is first asked for, and what they may do."""

import gzip
import hashlib
import re
from base64 import b64encode
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

_STATIC = Path(__file__).parent / "static"
# Not `mimetypes`: on Windows it asks the registry, which often calls JavaScript plain text.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class Asset(NamedTuple):
    path: Path
    media_type: str
    etag: str
    gzipped: bytes


@cache
def paths() -> dict[str, Path]:
    """Everything that may be served, by name. A request's path never reaches the file system."""
    own = {
        path.relative_to(_STATIC).as_posix(): path
        for path in _STATIC.rglob("*")
        if path.suffix in _MEDIA_TYPES
    }
    return own | {"plotly.min.js": Path(str(files("plotly") / "package_data" / "plotly.min.js"))}


@cache
def load(name: str) -> Asset:
    path = paths()[name]
    content = path.read_bytes()
    etag = f'W/"{hashlib.sha256(content).hexdigest()[:32]}"'
    return Asset(path, _MEDIA_TYPES[path.suffix], etag, gzip.compress(content, compresslevel=6))


@cache
def policy() -> str:
    """The Content-Security-Policy: nothing from elsewhere, and nothing inline of our own."""
    # Plotly adds two <style> elements: an empty one that it fills by script, and one for its maps.
    # It draws a heatmap as a `data:` image.
    plotly = paths()["plotly.min.js"].read_bytes()
    styles = [b"", *re.findall(rb"textContent=`(\.maplibregl-[^`]*)`", plotly)]
    hashes = [f"'sha256-{b64encode(hashlib.sha256(style).digest()).decode()}'" for style in styles]
    return (
        f"default-src 'none'; script-src 'self'; style-src 'self' {' '.join(hashes)}; "
        "img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
