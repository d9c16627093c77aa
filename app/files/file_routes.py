"""Storing, fetching and deleting one file, and listing its versions."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from app.errors import NotFoundError
from app.files.access import FilePath, ReadableSpace, Space, WritableSpace
from app.files.schemas import StoredFile, VersionInfo, VersionList
from app.http import conditions, ranges
from app.http.body import StreamedBody
from app.http.download import FileReply, validators
from app.http.ids import parse_id
from app.storage import ciphers, trash, versions
from app.storage.paths import TreePath
from app.storage.reading import Download
from app.storage.schema import SECOND
from app.storage.tree import Tree, Version
from offload.devices.contract import Kind

router = APIRouter(prefix="/api/v1", tags=["files"])

_BYTES: dict[str, Any] = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}


@router.put(
    "/files/{path:text}",
    status_code=201,
    responses={200: {"model": StoredFile, "description": "A new version of an existing file."}},
    openapi_extra={"requestBody": _BYTES},
)
async def put_file(
    space: WritableSpace,
    target: FilePath,
    request: Request,
    response: Response,
    cipher: str | None = None,
    device: Kind | None = None,
) -> StoredFile:
    """Store the body as a file, making missing folders. The reply comes once it is durable."""
    body = StreamedBody(request)
    async with space.upload() as upload:
        await upload.add(
            target,
            body,
            ciphers.choose(space.store.settings, cipher),
            kind=device,
            declared_size=body.declared_size,
            condition=partial(conditions.check_change, request.headers),
        )
        [published] = await upload.publish()
    response.status_code = 201 if published.created else 200
    response.headers["etag"] = conditions.etag(published.version)
    return StoredFile.of(target, published.version)


@router.get("/files/{path:text}", response_class=Response, responses={200: _BYTES, 206: _BYTES})
async def get_file(
    space: ReadableSpace,
    target: FilePath,
    request: Request,
    version: str | None = None,
    device: Kind | None = None,
) -> Response:
    """Fetch a file or ranges of it. HEAD and conditional requests work as in RFC 9110."""
    wanted = None if version is None else parse_id(version, "version")
    found = await space.store.read(space.id, partial(_version, target, wanted))
    download = Download(space.store, found, device)
    if conditions.is_fresh(request.headers, found):
        return Response(status_code=304, headers=validators(found))
    parts = None
    if "range" in request.headers and await _may_send_part(request, space, target, found):
        parts = ranges.parse(request.headers["range"], found.size)
    return FileReply(download, found, target[-1], parts)


@router.delete("/files/{path:text}", status_code=204)
async def delete_file(space: WritableSpace, target: FilePath, request: Request) -> None:
    """Move a file, with its versions, to the trash."""
    headers = request.headers

    def change(tree: Tree) -> None:
        node, current = tree.file(target)
        conditions.check_change(headers, current)
        trash.put(tree, target, node)

    await space.store.write(space.id, change)


@router.get("/versions/{path:text}")
async def list_versions(space: ReadableSpace, target: FilePath) -> VersionList:
    """A file's versions, the current one first. Fetch one with `GET /files/{path}?version=`."""
    history = await space.store.read(space.id, partial(versions.history, path=target))
    return VersionList(items=[VersionInfo.of(version) for version in history])


def _version(path: TreePath, wanted: bytes | None, tree: Tree) -> Version:
    if wanted is None:
        return tree.file(path)[1]
    for version in versions.history(tree, path):
        if version.id == wanted:
            return version
    raise NotFoundError("There is no such version.")


async def _may_send_part(request: Request, space: Space, path: TreePath, version: Version) -> bool:
    """If-Range. A date will do only for an unmoved version that has its second to itself."""
    validator = request.headers.get("if-range")
    if validator is None or validator == conditions.etag(version):
        return True
    second = conditions.seconds(validator)
    if second != version.created_at // SECOND or version.moved_at > version.created_at:
        return False
    history = await space.store.read(space.id, partial(versions.history, path=path))
    return [other.id for other in history if other.created_at // SECOND == second] == [version.id]
