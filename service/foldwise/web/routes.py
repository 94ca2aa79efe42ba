"""Serving the pages' files."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from foldwise.errors import NotFound

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).with_name("static")
# Not `mimetypes`: it asks the system, and a browser refuses a module sent as text/plain.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# With Trusted Types required and none allowed, the browser refuses to parse any string as markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


class _File(NamedTuple):
    """A static file of the pages, held in memory."""

    content: bytes
    media_type: str
    etag: str


@router.api_route("/", methods=["GET", "HEAD"])
async def index(request: Request) -> Response:
    return await static(request, "index.html")


@router.get("/static/{path:path}")
async def static(request: Request, path: str) -> Response:
    file = _files().get(path)
    if file is None:
        raise NotFound("The pages have no such file. They start at /.")
    # Checked on every load, so that an upgrade never mixes old modules with new.
    headers = {"Cache-Control": "no-cache", "ETag": file.etag, "Content-Security-Policy": _POLICY}
    if file.etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(file.content, headers=headers, media_type=file.media_type)


@cache
def _files() -> dict[str, _File]:
    """Every file by its name, so that no request's path reaches the file system."""
    paths = (path for path in _FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES)
    return {path.relative_to(_FOLDER).as_posix(): _read(path) for path in paths}


def _read(path: Path) -> _File:
    content = path.read_bytes()
    return _File(
        content, _MEDIA_TYPES[path.suffix], f'"{hashlib.sha256(content).hexdigest()[:16]}"'
    )
