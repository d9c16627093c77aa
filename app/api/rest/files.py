"""Storing, fetching, changing and deleting one file."""

from typing import Any

from fastapi import APIRouter, Request, Response

from app.api.mounts import Files, file_path
from app.api.preconditions import ItemId, precondition_of
from app.api.rest.schemas import FileChange, FileTime, PlacedItem, StoredFile
from app.fs.writing import Content
from app.http.body import StreamedBody
from app.http.download import FILE_RESPONSES, reply_for
from app.http.ids import parse_id
from app.runtime.clock import as_moment
from offload.devices.contract import Kind

router = APIRouter(prefix="/api/v1", tags=["files"])

_BYTES: dict[str, Any] = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}


@router.put(
    "/files/{path:text}",
    status_code=201,
    response_model=StoredFile,
    responses={200: {"model": StoredFile, "description": "A new version of an existing file."}},
    openapi_extra={"requestBody": _BYTES},
)
async def put_file(
    fs: Files,
    request: Request,
    path: str,
    item_id: ItemId = None,
    cipher: str | None = None,
    device: Kind | None = None,
    modified_at: FileTime | None = None,
) -> Response:
    """Store the body as a file, making missing folders. The reply comes once it is durable."""
    target, precondition = file_path(request, path), precondition_of(request, item_id)
    body, moment = StreamedBody(request), None if modified_at is None else as_moment(modified_at)
    content = Content(body, body.declared_size, body.digests, cipher, device, moment)
    file, is_new = await fs.write(target, content, precondition)
    stored, status = StoredFile.of(file), 201 if is_new else 200
    return Response(stored.model_dump_json(), status, {"etag": stored.etag}, "application/json")


@router.get("/files/{path:text}", response_class=Response, responses=FILE_RESPONSES)
async def get_file(
    fs: Files,
    request: Request,
    path: str,
    version: str | None = None,
    device: Kind | None = None,
    inline: bool = False,
) -> Response:
    """Fetch a file or ranges of it. HEAD and conditional requests work as in RFC 9110."""
    wanted = None if version is None else parse_id(version, "version")
    file = await fs.open(file_path(request, path), wanted, device)
    return await reply_for(request, file, inline=inline)


@router.delete("/files/{path:text}", status_code=204)
async def delete_file(fs: Files, request: Request, path: str, item_id: ItemId = None) -> None:
    """Move a file, with its versions, to the trash."""
    await fs.delete(file_path(request, path), precondition_of(request, item_id), folder=False)


@router.patch("/files/{path:text}")
async def change_file(
    change: FileChange, fs: Files, request: Request, path: str, item_id: ItemId = None
) -> PlacedItem:
    """Set the modification time that listings show."""
    target, precondition = file_path(request, path), precondition_of(request, item_id)
    moment = as_moment(change.modified_at)
    return PlacedItem.of(await fs.set_attributes(target, precondition, modified_at=moment))
