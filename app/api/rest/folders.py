"""Making, filling, moving, copying and deleting folders."""

from collections.abc import AsyncIterator

from fastapi import APIRouter, Request, Response

from app.api.audit_trail import note
from app.api.mounts import Files, file_systems, folder_path
from app.api.preconditions import ItemId, as_id, precondition_of
from app.api.rest.schemas import FileChange, Move, PlacedItem, StoredFile, StoredFiles
from app.content import ciphers
from app.fs import paths
from app.fs.filesystem import FileSystem
from app.fs.moving import Transfer
from app.fs.paths import TreePath
from app.fs.writing import Content
from app.http import form
from app.http.body import StreamedBody
from app.http.context import store_of
from app.runtime.clock import as_moment
from app.runtime.errors import InvalidRequestError
from offload.devices.contract import Kind

router = APIRouter(prefix="/api/v1", tags=["folders"])

_FORM = {
    "type": "object",
    "properties": {
        "cipher": {"type": "string", "description": "Must come before the files."},
        "files": {"type": "array", "items": {"type": "string", "format": "binary"}},
    },
}
_TAKES_A_FORM = {"requestBody": {"content": {"multipart/form-data": {"schema": _FORM}}}}


@router.put(
    "/folders/{path:text}",
    status_code=201,
    responses={200: {"model": PlacedItem, "description": "It was there already."}},
)
async def make_folder(
    fs: Files, request: Request, response: Response, path: str, item_id: ItemId = None
) -> PlacedItem:
    """Make a folder and its missing parents. The reply is 200 if it was there already."""
    folder, is_new = await fs.mkdir(folder_path(request, path), precondition_of(request, item_id))
    response.status_code = 201 if is_new else 200
    return PlacedItem.of(folder)


@router.delete("/folders/{path:text}", status_code=204)
async def delete_folder(fs: Files, request: Request, path: str, item_id: ItemId = None) -> None:
    """Move a folder, with all that is in it, to the trash."""
    await fs.delete(folder_path(request, path), precondition_of(request, item_id), folder=True)


@router.patch("/folders/{path:text}")
async def change_folder(
    change: FileChange, fs: Files, request: Request, path: str, item_id: ItemId = None
) -> PlacedItem:
    """Set the modification time that listings show, until a name in the folder changes."""
    target, precondition = folder_path(request, path), precondition_of(request, item_id)
    if not target:
        raise InvalidRequestError("The top folder's time can't be set.")
    moment = as_moment(change.modified_at)
    return PlacedItem.of(
        await fs.set_attributes(target, precondition, modified_at=moment, folder=True)
    )


@router.post("/folders/{path:text}", status_code=201, openapi_extra=_TAKES_A_FORM)
async def post_files(
    fs: Files,
    request: Request,
    path: str,
    cipher: str | None = None,
    device: Kind | None = None,
    item_id: ItemId = None,
) -> StoredFiles:
    """Store all the files of a form in this folder, or none of them."""
    folder, precondition = folder_path(request, path), precondition_of(request)
    files = _files_of_form(request, cipher, device)
    stored = await fs.write_many(folder, files, precondition, as_id(item_id))
    return StoredFiles(items=[StoredFile.of(each.item) for each in stored])


@router.post("/folders", status_code=201, include_in_schema=False, openapi_extra=_TAKES_A_FORM)
async def post_to_top_folder(
    fs: Files, request: Request, cipher: str | None = None, device: Kind | None = None
) -> StoredFiles:
    return await post_files(fs, request, "", cipher, device)


async def _files_of_form(
    request: Request, cipher: str | None, device: Kind | None
) -> AsyncIterator[tuple[TreePath, Content]]:
    store = store_of(request)
    suite, any_file = ciphers.choose(store.settings, cipher), False
    ciphers.require_device(store, suite, device)
    async for part in form.parts(request.headers.get("content-type", ""), StreamedBody(request)):
        if part.filename:
            any_file = True
            path = paths.from_names(part.filename.split("/"))
            yield path, Content(part, cipher=suite.name, device=device)
        elif part.field == "cipher":
            if any_file:
                raise InvalidRequestError("The cipher field must come before the files.")
            asked, suite = suite, ciphers.choose(store.settings, await part.text())
            if cipher and suite != asked:
                raise InvalidRequestError("The query and the form name different ciphers.")
        elif await part.text():  # A browser sends an unused file input as an empty part.
            raise InvalidRequestError('Every part but "cipher" needs a quoted filename="…".')
    if not any_file:
        raise InvalidRequestError("The form holds no file. With curl, write -F file=@NAME.")


@router.post("/move")
async def move(order: Move, fs: Files, request: Request) -> PlacedItem:
    """Move or rename a file or folder. What `overwrite` replaces goes to the trash."""
    return PlacedItem.of((await fs.move(*await _transfer(order, fs, request))).item)


@router.post("/copy", status_code=201)
async def copy(order: Move, fs: Files, request: Request) -> PlacedItem:
    """Copy a file or a whole folder. A file that `overwrite` replaces stays as a version."""
    return PlacedItem.of((await fs.copy(*await _transfer(order, fs, request))).item)


async def _transfer(order: Move, fs: FileSystem, request: Request) -> tuple[Transfer, FileSystem]:
    """The terms of a move or a copy, and the file system that holds its source."""
    # The audit log needs the paths even if the request is refused before the file system sees it.
    note(path=order.source, to=order.to)
    transfer = Transfer(
        paths.parse(order.source),
        paths.parse(order.to),
        order.overwrite,
        precondition_of(request, order.item_id),
        as_id(order.to_id),
        as_id(order.parent_id),
    )
    if order.from_space is None:
        return transfer, fs
    return transfer, await file_systems(request).open(fs.context.actor, order.from_space or None)
