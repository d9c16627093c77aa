"""A folder, or some of what it holds, as a zip."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from app.api.mounts import Files, folder_path
from app.fs import paths
from app.fs.paths import TreePath
from app.http.archive import ZipReply

router = APIRouter(prefix="/api/v1", tags=["folders"])

ZIP: dict[str, Any] = {
    "content": {"application/zip": {"schema": {"type": "string", "format": "binary"}}}
}

Chosen = Annotated[
    list[str] | None,
    Query(alias="name", max_length=1000, description="Only these of its files and folders."),
]
Gathered = Annotated[
    list[str] | None,
    Query(
        alias="item",
        max_length=1000,
        description="Only the items at these paths under it. Each goes at the zip's top.",
    ),
]


@router.get("/archives/{path:text}", response_class=Response, responses={200: ZIP})
async def get_archive(
    fs: Files, request: Request, path: str, chosen: Chosen = None, gathered: Gathered = None
) -> Response:
    """The folder as a zip, with names relative to it. The top folder's path is empty."""
    target = folder_path(request, path)
    wanted: list[TreePath] = [(name,) for name in paths.from_names(chosen or ())]
    wanted += [paths.from_names(each.split("/")) for each in gathered or ()]
    names_in: dict[TreePath, set[str]] = {} if wanted else {target: set()}
    for each in wanted:
        names_in.setdefault(target + each[:-1], set()).add(each[-1])
    first, *others = [await fs.open_folder(folder, names) for folder, names in names_in.items()]
    return ZipReply(first, target[-1] if target else "", others=others)


@router.get("/archives", include_in_schema=False)
async def get_top_archive(
    fs: Files, request: Request, chosen: Chosen = None, gathered: Gathered = None
) -> Response:
    return await get_archive(fs, request, "", chosen, gathered)
