"""Storing, fetching, changing and deleting one file."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from app.api.auth import caller_of_transfer
from app.api.mounts import Files, SpaceName, file_path, open_space
from app.api.preconditions import ItemId, precondition_of
from app.api.rest.schemas import FileChange, FileTime, PlacedItem, StoredFile
from app.fs.renaming import tagged
from app.fs.writing import Content
from app.http import problems
from app.http.body import StreamedBody
from app.http.download import FILE_RESPONSES, reply_for
from app.http.ids import parse_id
from app.http.streaming_route import StreamingRoute
from app.runtime.clock import as_moment
from offload.devices.contract import Kind

router = APIRouter(prefix="/api/v1", tags=["files"])
transfers = APIRouter(
    prefix="/api/v1", tags=["files"], route_class=StreamingRoute, responses=problems.RESPONSES
)

_LONGEST_NAME = 255
_BY_TOKEN: dict[str, Any] = {"security": [{"token": []}]}
_BYTES: dict[str, Any] = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}


class _Download(BaseModel):
    space: SpaceName = None
    version: str | None = None
    device: Kind | None = None
    inline: bool = False
    name_tag: str | None = Field(
        None,
        pattern=r"^[0-9A-Za-z .-]{1,40}$",
        description="Goes in brackets into the name that the file is saved under.",
    )


class _Upload(BaseModel):
    space: SpaceName = None
    item_id: ItemId = None
    cipher: str | None = None
    device: Kind | None = None
    modified_at: FileTime | None = None


@transfers.put(
    "/files/{path:text}",
    status_code=201,
    response_model=StoredFile,
    responses={200: {"model": StoredFile, "description": "A new version of an existing file."}},
    openapi_extra={"requestBody": _BYTES, **_BY_TOKEN},
)
async def put_file(request: Request, path: str, query: Annotated[_Upload, Query()]) -> Response:
    """Store the body as a file, making missing folders. The reply comes once it is durable."""
    fs = await open_space(request, (await caller_of_transfer(request)).actor, query.space)
    target, precondition = file_path(request, path), precondition_of(request, query.item_id)
    body = StreamedBody(request)
    moment = as_moment(query.modified_at) if query.modified_at else None
    content = Content(body, body.declared_size, body.digests, query.cipher, query.device, moment)
    file, is_new = await fs.write(target, content, precondition)
    stored, status = StoredFile.of(file), 201 if is_new else 200
    return Response(stored.model_dump_json(), status, {"etag": stored.etag}, "application/json")


@transfers.get(
    "/files/{path:text}", response_class=Response, responses=FILE_RESPONSES, openapi_extra=_BY_TOKEN
)
async def get_file(request: Request, path: str, query: Annotated[_Download, Query()]) -> Response:
    """Fetch a file or ranges of it. HEAD and conditional requests work as in RFC 9110."""
    fs = await open_space(request, (await caller_of_transfer(request)).actor, query.space)
    wanted = None if query.version is None else parse_id(query.version, "version")
    file = await fs.open(file_path(request, path), wanted, query.device)
    name = query.name_tag and tagged(file.item.name, f" ({query.name_tag})", _LONGEST_NAME)
    return await reply_for(request, file, inline=query.inline, name=name)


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
