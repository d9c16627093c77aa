"""A folder, or some of what it holds, as a zip."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from app.access import members
from app.api.audit_trail import note
from app.api.rest.access import FolderPath, ReadableSpace
from app.fs import paths
from app.fs.tree import Tree
from app.http.archive import ZipReply
from app.runtime.errors import NotFoundError

router = APIRouter(prefix="/api/v1", tags=["folders"])

TOP_FOLDER_NAME = "files"
ZIP: dict[str, Any] = {
    "content": {"application/zip": {"schema": {"type": "string", "format": "binary"}}}
}

Chosen = Annotated[
    list[str] | None,
    Query(alias="name", max_length=1000, description="Only these of its files and folders."),
]


@router.get("/archives/{path:text}", response_class=Response, responses={200: ZIP})
async def get_archive(space: ReadableSpace, target: FolderPath, chosen: Chosen = None) -> Response:
    """The folder as a zip, with names relative to it. The top folder's path is empty."""
    names = set(paths.from_names(chosen or ()))
    note(path=paths.as_text(target))

    def look(tree: Tree) -> tuple[bytes, list[bytes] | None]:
        folder_id = tree.folder(target).id
        inside = Tree(tree.db, tree.ring, folder_id)
        ids = [node.id for name in names if (node := inside.find((name,)))]
        if len(ids) < len(names):
            raise NotFoundError("The folder holds nothing by one of these names.")
        return folder_id, ids or None

    folder_id, only = await space.store.read(space.id, look)
    note(paths=[paths.as_text((*target, name)) for name in sorted(names)])
    guard = partial(
        members.require, ring=space.store.vault.ring, account_id=space.account_id, space_id=space.id
    )
    name = target[-1] if target else TOP_FOLDER_NAME
    return ZipReply(space.store, space.id, folder_id, name, guard, only)


@router.get("/archives", include_in_schema=False)
async def get_top_archive(space: ReadableSpace, chosen: Chosen = None) -> Response:
    return await get_archive(space, (), chosen)
