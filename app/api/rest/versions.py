"""A file's versions: list them, go back to one, or give one up."""

from fastapi import APIRouter

from app.api.audit_trail import note
from app.api.rest.access import FilePath, ReadableSpace, WritableSpace
from app.api.rest.preconditions import AskedPrecondition, ItemId, check_id
from app.api.rest.schemas import ChosenVersion, StoredFile, VersionInfo, VersionList
from app.fs import versions
from app.fs.tree import Tree
from app.http.ids import parse_id

router = APIRouter(prefix="/api/v1", tags=["versions"])


@router.get("/versions/{path:text}")
async def list_versions(
    space: ReadableSpace, target: FilePath, item_id: ItemId = None
) -> VersionList:
    """A file's versions, the current one first. Fetch one with `GET /files/{path}?version=`."""

    def look(tree: Tree) -> VersionList:
        check_id(tree, target, "item_id", item_id)
        return VersionList(items=[VersionInfo.of(*each) for each in versions.history(tree, target)])

    return await space.store.read(space.id, look)


@router.post("/versions/{path:text}")
async def restore_version(
    chosen: ChosenVersion, space: WritableSpace, target: FilePath, precondition: AskedPrecondition
) -> StoredFile:
    """Make an old version the current one. The one that it replaces stays as a version."""
    wanted = parse_id(chosen.version, "version")
    note(detail=f"version {chosen.version}")

    def change(tree: Tree) -> StoredFile:
        precondition.check(tree, target)
        return StoredFile.of(target, versions.restore(tree, target, wanted))

    return await space.store.write(space.id, change)


@router.delete("/versions/{path:text}", status_code=204)
async def delete_version(
    version: str, space: WritableSpace, target: FilePath, precondition: AskedPrecondition
) -> None:
    """Delete an old version for good. Conditions are about the current one."""
    wanted = parse_id(version, "version")
    note(detail=f"version {version}")
    await space.store.on_thread(space.store.vault.objects.require_deletable)

    def change(tree: Tree) -> None:
        precondition.check(tree, target)
        versions.remove(tree, target, wanted)

    await space.store.write(space.id, change)
    space.store.garbage_waiting.set()
