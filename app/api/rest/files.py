"""Storing, fetching, changing and deleting one file."""

from typing import Any

from fastapi import APIRouter, Request, Response

from app.api.audit_trail import note
from app.api.rest.access import FilePath, ReadableSpace, WritableSpace
from app.api.rest.preconditions import AskedPrecondition
from app.api.rest.schemas import FileChange, FileTime, PlacedItem, StoredFile
from app.content import ciphers
from app.fs import trash, versions
from app.fs.tree import Tree
from app.http.body import StreamedBody
from app.http.download import FILE_RESPONSES, reply_for
from app.http.ids import parse_id
from app.runtime.clock import as_moment
from offload.devices.contract import Kind

router = APIRouter(prefix="/api/v1", tags=["files"])
busiest = APIRouter(prefix="/api/v1", tags=["files"])
"""These also take the shortcut."""

_BYTES: dict[str, Any] = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}


@busiest.put(
    "/files/{path:text}",
    status_code=201,
    response_model=StoredFile,
    responses={200: {"model": StoredFile, "description": "A new version of an existing file."}},
    openapi_extra={"requestBody": _BYTES},
)
async def put_file(
    space: WritableSpace,
    target: FilePath,
    request: Request,
    precondition: AskedPrecondition,
    cipher: str | None = None,
    device: Kind | None = None,
    modified_at: FileTime | None = None,
) -> Response:
    """Store the body as a file, making missing folders. The reply comes once it is durable."""
    body = StreamedBody(request)
    async with space.upload() as upload:
        await upload.add(
            target,
            body,
            ciphers.choose(space.store.settings, cipher),
            kind=device,
            declared_size=body.declared_size,
            condition=precondition.check_file,
            modified_at=None if modified_at is None else as_moment(modified_at),
        )
        [published] = await upload.publish()
    stored, status = StoredFile.of(target, published.version), 201 if published.created else 200
    return Response(stored.model_dump_json(), status, {"etag": stored.etag}, "application/json")


@busiest.get("/files/{path:text}", response_class=Response, responses=FILE_RESPONSES)
async def get_file(
    space: ReadableSpace,
    target: FilePath,
    request: Request,
    version: str | None = None,
    device: Kind | None = None,
    inline: bool = False,
) -> Response:
    """Fetch a file or ranges of it. HEAD and conditional requests work as in RFC 9110."""
    wanted = None if version is None else parse_id(version, "version")
    note(detail=version and f"version {version}")
    found = await space.store.read(space.id, lambda tree: versions.find(tree, target, wanted))
    return await reply_for(
        request, space.store, found, target[-1], inline=inline, kind=device, with_crc=True
    )


@router.delete("/files/{path:text}", status_code=204)
async def delete_file(
    space: WritableSpace, target: FilePath, precondition: AskedPrecondition
) -> None:
    """Move a file, with its versions, to the trash."""

    def change(tree: Tree) -> None:
        precondition.check(tree, target)
        trash.put(tree, target, tree.file(target)[0])

    await space.store.write(space.id, change)


@router.patch("/files/{path:text}")
async def change_file(
    change: FileChange, space: WritableSpace, target: FilePath, precondition: AskedPrecondition
) -> PlacedItem:
    """Set the modification time that listings show."""

    def apply(tree: Tree) -> PlacedItem:
        precondition.check(tree, target)
        versions.set_time(tree, tree.file(target)[1], as_moment(change.modified_at))
        return PlacedItem.at(target, tree.file(target)[0])

    return await space.store.write(space.id, apply)
