"""A file's versions: list them, go back to one, or give one up."""

from fastapi import APIRouter, Request

from app.api.mounts import Files, file_path, refuse_empty_space
from app.api.preconditions import ItemId, as_id, precondition_of
from app.api.rest.schemas import ChosenVersion, StoredFile, VersionInfo, VersionList
from app.http.ids import parse_id

router = APIRouter(prefix="/api/v1", tags=["versions"])


@router.get("/versions/{path:text}")
async def list_versions(
    fs: Files, request: Request, path: str, item_id: ItemId = None
) -> VersionList:
    """A file's versions, the current one first. Fetch one with `GET /files/{path}?version=`."""
    found = await fs.versions.history(file_path(request, path), as_id(item_id))
    return VersionList(items=[VersionInfo.of(*each) for each in found])


@router.post("/versions/{path:text}")
async def restore_version(
    chosen: ChosenVersion, fs: Files, request: Request, path: str, item_id: ItemId = None
) -> StoredFile:
    """Make an old version the current one. The one that it replaces stays as a version."""
    target, wanted = file_path(request, path), parse_id(chosen.version, "version")
    return StoredFile.of(
        await fs.versions.restore(target, wanted, precondition_of(request, item_id))
    )


@router.delete("/versions/{path:text}", status_code=204)
async def delete_version(
    version: str, fs: Files, request: Request, path: str, item_id: ItemId = None
) -> None:
    """Delete an old version for good. Conditions are about the current one."""
    target, wanted = file_path(request, path), parse_id(version, "version")
    refuse_empty_space(request)
    await fs.versions.purge(target, wanted, precondition_of(request, item_id))
