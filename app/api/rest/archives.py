"""A folder, or some of what it holds, as a zip."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from app.api.mounts import Files, folder_path
from app.fs import paths
from app.http.archive import ZipReply

router = APIRouter(prefix="/api/v1", tags=["folders"])

ZIP: dict[str, Any] = {
    "content": {"application/zip": {"schema": {"type": "string", "format": "binary"}}}
}

Chosen = Annotated[
    list[str] | None,
    Query(alias="name", max_length=1000, description="Only these of its files and folders."),
]


@router.get("/archives/{path:text}", response_class=Response, responses={200: ZIP})
async def get_archive(fs: Files, request: Request, path: str, chosen: Chosen = None) -> Response:
    """The folder as a zip, with names relative to it. The top folder's path is empty."""
    target = folder_path(request, path)
    folder = await fs.open_folder(target, set(paths.from_names(chosen or ())))
    return ZipReply(folder, target[-1] if target else "")


@router.get("/archives", include_in_schema=False)
async def get_top_archive(fs: Files, request: Request, chosen: Chosen = None) -> Response:
    return await get_archive(fs, request, "", chosen)
