"""A file's thumbnail, and the reply that every entrance gives for one."""

import asyncio
from collections.abc import Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from app.access.rights import Right
from app.api.audit_trail import note
from app.api.mounts import Files, file_path
from app.fs import versions
from app.fs.filesystem import FileSystem
from app.fs.item import Item
from app.fs.tree import Tree
from app.http.ids import parse_id
from app.runtime.errors import BrokenUploadError
from app.thumbnails import kinds
from app.thumbnails.decoders import media_type
from app.thumbnails.service import Thumbnails

router = APIRouter(prefix="/api/v1", tags=["files"])

Size = Annotated[
    int,
    Query(
        ge=kinds.SIZES[0],
        le=kinds.SIZES[-1],
        description="The most pixels on either side. It is rounded down to a power of two.",
    ),
]
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_TYPES = ("application/octet-stream", "image/jpeg", "image/webp")
"""The first is never sent. It is listed since client generators don't understand the others."""
RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": dict.fromkeys(_TYPES, _BINARY)},
    304: {"description": "The caller's copy is current."},
}

_AUDITED_ABOVE = 1024
"""A larger one shows the picture itself. Smaller ones come by the hundred with each listing."""
_KEPT = {"cache-control": "private, max-age=604800, immutable", "vary": "Authorization, Cookie"}
"""`Vary` keeps the next user of the browser from what the last one saw."""


@router.get("/thumbnails/{path:text}", response_class=Response, responses=RESPONSES)
async def get_thumbnail(
    fs: Files,
    request: Request,
    path: str,
    size: Size = 256,
    version: Annotated[
        str | None, Query(description="A version's id or ETag. The reply can then be cached.")
    ] = None,
) -> Response:
    """A small picture of a photo, a RAW file, a PDF or a video. 404 if there is none."""
    target = file_path(request, path)
    wanted = None if version is None else parse_id(version.strip('"'), "version")

    def look(tree: Tree) -> Item:
        file = tree.file(target)
        if wanted is None or wanted.hex() == file.etag:
            return file
        fs.context.require(tree, Right.READ_HISTORY)
        return file.in_version(versions.find(tree, file, wanted))

    file = await fs.context.read(look)
    reply = await reply_for(request, fs, file, kinds.size_within(size))
    if wanted is not None:
        reply.headers.update(_KEPT)
    return reply


async def reply_for(request: Request, fs: FileSystem, file: Item, size: int) -> Response:
    """`file` must have been found in `fs` with the right to read."""
    if size <= _AUDITED_ABOVE:
        note(is_routine=True)
        return await _reply(request, fs, file, size)
    with fs.context.auditing("file.read", file.path) as operation:
        operation.item_id, operation.detail = file.id, "preview"
        return await _reply(request, fs, file, size)


async def _reply(request: Request, fs: FileSystem, file: Item, size: int) -> Response:
    headers = {
        "etag": f'"{file.etag}-{size}"',
        "cache-control": "private, no-cache",
        "x-accel-buffering": "no",  # Otherwise nginx spools plaintext to disk.
    }
    if headers["etag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    thumbnails: Thumbnails = request.scope["app"].state.thumbnails
    if (found := await thumbnails.find(file, size)) is None:
        found = await _while_connected(request, thumbnails.make(file, size, fs.context.actor.id))
        await fs.confirm(Right.READ)  # It may have waited long.
    return Response(found, headers=headers, media_type=media_type(found))


async def _while_connected(request: Request, work: Coroutine[None, None, bytes]) -> bytes:
    """A browser gives up the pictures that were scrolled past, and they must leave the queue."""

    async def disconnection() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, gone = asyncio.create_task(work), asyncio.create_task(disconnection())
    try:
        await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        gone.result()
        raise BrokenUploadError("The connection was closed before the thumbnail was made.")
    finally:
        working.cancel()
        gone.cancel()
