"""Making, filling, moving, copying and deleting folders."""

from functools import partial

from fastapi import APIRouter, Request, Response

from app.accounts.auth import SignedIn
from app.audit.events import note
from app.errors import InvalidRequestError, PreconditionError
from app.files.access import FolderPath, WritableSpace, open_space
from app.files.schemas import Copy, Move, PlacedItem, StoredFile, StoredFiles
from app.http import conditions, form
from app.http.body import StreamedBody
from app.storage import ciphers, moving, paths, trash
from app.storage.copying import Copying
from app.storage.tree import Node, Tree
from offload.devices.contract import Kind

router = APIRouter(prefix="/api/v1", tags=["folders"])

_FORM = {
    "type": "object",
    "properties": {
        "cipher": {"type": "string", "description": "Must come before the files."},
        "files": {"type": "array", "items": {"type": "string", "format": "binary"}},
    },
}


@router.put(
    "/folders/{path:text}",
    status_code=201,
    responses={200: {"model": PlacedItem, "description": "It was there already."}},
)
async def make_folder(space: WritableSpace, target: FolderPath, response: Response) -> PlacedItem:
    """Make a folder and its missing parents. The reply is 200 if it was there already."""
    paths.check_limits(target, space.store.settings)

    def change(tree: Tree) -> tuple[bool, Node]:
        existed = tree.find(target) is not None
        tree.make_folders(target)
        return existed, tree.folder(target)

    existed, node = await space.store.write(space.id, change)
    response.status_code = 200 if existed else 201
    return PlacedItem.at(target, node)


@router.delete("/folders/{path:text}", status_code=204)
async def delete_folder(space: WritableSpace, target: FolderPath, request: Request) -> None:
    """Move a folder, with all that is in it, to the trash."""
    if request.headers.get("if-match", "*") != "*" or request.headers.get("if-none-match") == "*":
        raise PreconditionError("The condition failed: a folder has no ETag.")
    await space.store.write(space.id, lambda tree: trash.put(tree, target, tree.folder(target)))


@router.post(
    "/folders/{path:text}",
    status_code=201,
    openapi_extra={"requestBody": {"content": {"multipart/form-data": {"schema": _FORM}}}},
)
async def post_files(
    space: WritableSpace,
    folder: FolderPath,
    request: Request,
    cipher: str | None = None,
    device: Kind | None = None,
) -> StoredFiles:
    """Store all the files of a form in this folder, or none of them."""
    settings = space.store.settings
    suite, any_file = ciphers.choose(settings, cipher), False
    ciphers.require_device(space.store, suite, device)
    content_type = request.headers.get("content-type", "")
    condition = partial(conditions.check_change, request.headers)
    async with space.upload() as upload:
        async for part in form.parts(content_type, StreamedBody(request)):
            if part.filename:
                path = folder + paths.from_names(part.filename.split("/"))
                await upload.add(path, part, suite, kind=device, condition=condition)
                any_file = True
            elif part.field == "cipher":
                if any_file:
                    raise InvalidRequestError("The cipher field must come before the files.")
                suite = ciphers.choose(settings, await part.text())
            elif await part.text():  # A browser sends an unused file input as an empty part.
                raise InvalidRequestError('Every part but "cipher" needs a quoted filename="…".')
        if not any_file:
            raise InvalidRequestError("The form holds no file. With curl, write -F file=@NAME.")
        published = await upload.publish()
    note(paths=[paths.as_text(each.path) for each in published])
    return StoredFiles(items=[StoredFile.of(each.path, each.version) for each in published])


@router.post("/move")
async def move(order: Move, space: WritableSpace) -> PlacedItem:
    """Move or rename a file or folder. What `overwrite` replaces goes to the trash."""
    note(path=order.source, to=order.to)
    source, target = paths.parse(order.source), paths.parse(order.to)
    paths.check_limits(target, space.store.settings)
    change = partial(moving.move, source=source, target=target, overwrite=order.overwrite)
    return PlacedItem.at(target, await space.store.write(space.id, change))


@router.post("/copy", status_code=201)
async def copy(order: Copy, space: WritableSpace, caller: SignedIn) -> PlacedItem:
    """Copy a file or a whole folder. A file that `overwrite` replaces stays as a version."""
    note(path=order.source, to=order.to)
    source, target = paths.parse(order.source), paths.parse(order.to)
    origin = space
    if order.from_space is not None:
        origin = await open_space(space.store, caller.account, order.from_space)
        note(detail=f"from space {origin.id.hex()}")
    job = Copying(space.store, origin.id, space.sender, overwrite=order.overwrite)
    return PlacedItem.at(target, await job.run(source, target))


@router.post("/folders", status_code=201, include_in_schema=False)
async def post_to_top_folder(
    space: WritableSpace, request: Request, cipher: str | None = None, device: Kind | None = None
) -> StoredFiles:
    return await post_files(space, (), request, cipher, device)
