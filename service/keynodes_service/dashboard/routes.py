"""The page at `/` and its files. They hold no data, so they need no key."""

from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Response

from keynodes_service.dashboard import assets

router = APIRouter(include_in_schema=False)

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Cached, but checked at each use, so an upgrade never mixes old files with new.
    "Cache-Control": "no-cache",
    "Vary": "Accept-Encoding",
}

_Text = Annotated[str, Header()]


@router.api_route("/", methods=["GET", "HEAD"])
def page(accept_encoding: _Text = "", if_none_match: _Text = "") -> Response:
    return static_file("index.html", accept_encoding, if_none_match)


@router.get("/static/{name:path}")
def static_file(name: str, accept_encoding: _Text = "", if_none_match: _Text = "") -> Response:
    if name not in assets.paths():
        raise HTTPException(404)
    asset = assets.load(name)
    headers = {**_HEADERS, "ETag": asset.etag, "Content-Security-Policy": assets.policy()}
    if asset.etag in if_none_match:
        return Response(status_code=304, headers=headers)
    if "gzip" in accept_encoding:
        headers["Content-Encoding"] = "gzip"
        return Response(asset.gzipped, headers=headers, media_type=asset.media_type)
    return Response(asset.path.read_bytes(), headers=headers, media_type=asset.media_type)
