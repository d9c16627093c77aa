"""Thumbnails as the phone apps ask for them. The apps crop and scale what they get."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.api.mounts import file_path, file_systems, watched
from app.api.nextcloud.routes import Device
from app.api.rest.thumbnails import reply_for
from app.fs import numbers, paths
from app.fs.drive import Drive
from app.fs.paths import TreePath
from app.runtime.errors import NotFoundError
from app.thumbnails import kinds

router = APIRouter(prefix="/index.php", include_in_schema=False)

_SMALLEST = 512
"""The apps fill a square of up to 256 pixels, which takes more than that on the longer side."""


@router.get("/core/preview")
async def preview_by_number(
    caller: Device,
    request: Request,
    number: Annotated[int, Query(alias="fileId", ge=0, lt=numbers.LIMIT)],
    x: int = 0,
    y: int = 0,
) -> Response:
    for fs in await file_systems(request).all(caller.actor):
        if file := await fs.context.read(lambda tree: numbers.find(tree, number)):
            return await reply_for(request, watched(request, fs), file, _size(x, y))
    raise NotFoundError("There is no such file.")


@router.get("/core/preview.png")
async def preview_by_path(
    caller: Device, request: Request, file: str, x: int = 0, y: int = 0
) -> Response:
    return await _at_path(caller, request, paths.parse(file), _size(x, y))


@router.get("/apps/files/api/v1/thumbnail/{x}/{y}/{path:text}")
async def thumbnail(caller: Device, request: Request, x: int, y: int, path: str) -> Response:
    return await _at_path(caller, request, file_path(request, path.lstrip("/")), _size(x, y))


async def _at_path(caller: Device, request: Request, path: TreePath, size: int) -> Response:
    place = await Drive(file_systems(request), caller.actor).locate(path)
    file = await place.fs.context.read(lambda tree: tree.file(place.path))
    return await reply_for(request, watched(request, place.fs), file, size)


def _size(x: int, y: int) -> int:
    return kinds.size_covering(max(x, y, _SMALLEST))
