"""A file's versions: list them, go back to one, or give one up."""

from functools import partial

from fastapi import APIRouter, Request

from app.audit.events import note
from app.files.access import FilePath, ReadableSpace, WritableSpace
from app.files.schemas import ChosenVersion, StoredFile, VersionInfo, VersionList
from app.http import conditions
from app.http.ids import parse_id
from app.storage import versions

router = APIRouter(prefix="/api/v1", tags=["versions"])


@router.get("/versions/{path:text}")
async def list_versions(space: ReadableSpace, target: FilePath) -> VersionList:
    """A file's versions, the current one first. Fetch one with `GET /files/{path}?version=`."""
    history = await space.store.read(space.id, partial(versions.history, path=target))
    return VersionList(items=[VersionInfo.of(*each) for each in history])


@router.post("/versions/{path:text}")
async def restore_version(
    chosen: ChosenVersion, space: WritableSpace, target: FilePath, request: Request
) -> StoredFile:
    """Make an old version the current one. The one that it replaces stays as a version."""
    wanted = parse_id(chosen.version, "version")
    note(detail=f"version {chosen.version}")
    condition = partial(conditions.check_change, request.headers)
    change = partial(versions.restore, path=target, version_id=wanted, condition=condition)
    return StoredFile.of(target, await space.store.write(space.id, change))


@router.delete("/versions/{path:text}", status_code=204)
async def delete_version(version: str, space: WritableSpace, target: FilePath) -> None:
    """Delete an old version for good."""
    wanted = parse_id(version, "version")
    note(detail=f"version {version}")
    await space.store.write(space.id, partial(versions.remove, path=target, version_id=wanted))
    space.store.garbage_waiting.set()
