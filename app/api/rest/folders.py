"""Making, filling, moving, copying and deleting folders."""

from dataclasses import dataclass

from fastapi import APIRouter, Request, Response

from app.api.audit_trail import note
from app.api.auth import SignedIn
from app.api.rest.access import FolderPath, WritableSpace, open_space
from app.api.rest.preconditions import AskedPrecondition, ItemId, Precondition, check_id
from app.api.rest.schemas import Copy, Move, PlacedItem, StoredFile, StoredFiles
from app.content import ciphers
from app.fs import moving, paths, trash
from app.fs.copy import Copying
from app.fs.paths import TreePath
from app.fs.sender import Sender
from app.fs.tree import Node, Tree
from app.fs.writing import Upload
from app.http import form
from app.http.body import StreamedBody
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
    space: WritableSpace, target: FolderPath, precondition: AskedPrecondition, response: Response
) -> PlacedItem:
    """Make a folder and its missing parents. The reply is 200 if it was there already."""
    paths.check_limits(target, space.store.settings)

    def change(tree: Tree) -> tuple[bool, Node]:
        precondition.check(tree, target)
        if not (existed := tree.find(target) is not None):
            precondition.check_file(None)
        tree.make_folders(target)
        return existed, tree.folder(target)

    existed, node = await space.store.write(space.id, change)
    response.status_code = 200 if existed else 201
    return PlacedItem.at(target, node)


@router.delete("/folders/{path:text}", status_code=204)
async def delete_folder(
    space: WritableSpace, target: FolderPath, precondition: AskedPrecondition
) -> None:
    """Move a folder, with all that is in it, to the trash."""

    def change(tree: Tree) -> None:
        precondition.check(tree, target)
        trash.put(tree, target, tree.folder(target))

    await space.store.write(space.id, change)


@dataclass(frozen=True)
class _FormSender(Sender):
    """Writes only while the form's folder is the one that was named."""

    folder: TreePath
    folder_id: str | None

    def place(self, tree: Tree, path: TreePath) -> TreePath:
        if self.folder_id is not None:
            check_id(tree, self.folder, "item_id", self.folder_id)
        return path


@router.post(
    "/folders/{path:text}",
    status_code=201,
    openapi_extra=_TAKES_A_FORM,
)
async def post_files(
    space: WritableSpace,
    folder: FolderPath,
    request: Request,
    cipher: str | None = None,
    device: Kind | None = None,
    item_id: ItemId = None,
) -> StoredFiles:
    """Store all the files of a form in this folder, or none of them."""
    settings = space.store.settings
    suite, any_file = ciphers.choose(settings, cipher), False
    ciphers.require_device(space.store, suite, device)
    content_type = request.headers.get("content-type", "")
    condition = Precondition(request.headers).check_file
    sender = _FormSender(space.account_id, space.id, folder, item_id)
    async with Upload(space.store, sender) as upload:
        async for part in form.parts(content_type, StreamedBody(request)):
            if part.filename:
                path = folder + paths.from_names(part.filename.split("/"))
                await upload.add(path, part, suite, kind=device, condition=condition)
                any_file = True
            elif part.field == "cipher":
                if any_file:
                    raise InvalidRequestError("The cipher field must come before the files.")
                asked, suite = suite, ciphers.choose(settings, await part.text())
                if cipher and suite != asked:
                    raise InvalidRequestError("The query and the form name different ciphers.")
            elif await part.text():  # A browser sends an unused file input as an empty part.
                raise InvalidRequestError('Every part but "cipher" needs a quoted filename="…".')
        if not any_file:
            raise InvalidRequestError("The form holds no file. With curl, write -F file=@NAME.")
        published = await upload.publish()
    note(paths=[paths.as_text(each.path) for each in published])
    return StoredFiles(items=[StoredFile.of(each.path, each.version) for each in published])


@router.post("/move")
async def move(order: Move, space: WritableSpace, request: Request) -> PlacedItem:
    """Move or rename a file or folder. What `overwrite` replaces goes to the trash."""
    note(path=order.source, to=order.to)
    source, target = paths.parse(order.source), paths.parse(order.to)
    paths.check_limits(target, space.store.settings)
    precondition = Precondition(request.headers, order.item_id)

    def change(tree: Tree) -> Node:
        precondition.check(tree, source)
        _check_target(order, target, tree)
        return moving.move(tree, source, target, overwrite=order.overwrite)

    return PlacedItem.at(target, await space.store.write(space.id, change))


@router.post("/copy", status_code=201)
async def copy(order: Copy, space: WritableSpace, caller: SignedIn, request: Request) -> PlacedItem:
    """Copy a file or a whole folder. A file that `overwrite` replaces stays as a version."""
    note(path=order.source, to=order.to)
    source, target = paths.parse(order.source), paths.parse(order.to)
    origin = space
    if order.from_space is not None:
        origin = await open_space(space.store, caller.account, order.from_space)
        note(detail=f"from space {origin.id.hex()}")
    precondition = Precondition(request.headers, order.item_id)

    def check_target(tree: Tree) -> None:
        caller.confirm(tree.ring, tree.db)  # A copy may outlast the token that began it.
        _check_target(order, target, tree)

    job = Copying(
        space.store,
        space.sender,
        target,
        overwrite=order.overwrite,
        check_target=check_target,
    )
    return PlacedItem.at(target, await job.run(origin.id, source, precondition.check))


def _check_target(order: Move, target: TreePath, tree: Tree) -> None:
    check_id(tree, target[:-1], "parent_id", order.parent_id)
    check_id(tree, target, "to_id", order.to_id)


@router.post("/folders", status_code=201, include_in_schema=False, openapi_extra=_TAKES_A_FORM)
async def post_to_top_folder(
    space: WritableSpace, request: Request, cipher: str | None = None, device: Kind | None = None
) -> StoredFiles:
    return await post_files(space, (), request, cipher, device)
