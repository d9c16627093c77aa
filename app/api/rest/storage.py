"""Where a space's room has gone, freeing it, and the administrators' view of all spaces."""

from datetime import datetime
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from app.api.audit_trail import note
from app.api.auth import Administrator
from app.api.mounts import Files, refuse_empty_space
from app.api.preconditions import UNCONDITIONAL, ItemId, as_id
from app.api.rest.schemas import FileTime, PlacedItem, UsageInfo
from app.fs import paths
from app.fs.retention_policy import Policy
from app.http.context import OpenStore
from app.maintenance import storage
from app.runtime.clock import as_datetime, as_moment

router = APIRouter(prefix="/api/v1", tags=["spaces"], dependencies=[UNCONDITIONAL])

Days = Annotated[float, Field(gt=0, le=1_000_000, strict=True)]


class FileWithVersions(PlacedItem):
    old_versions: int
    old_size: int


class LargestItems(BaseModel):
    folders: list[PlacedItem] = Field(description="Of those directly in the folder.")
    files: list[PlacedItem] = Field(description="From anywhere under it.")
    versions: list[FileWithVersions] = Field(description="By what their old versions take.")
    versions_size: int = Field(description="Of all the old versions under the folder.")
    as_of: datetime = Field(description="Give it as `until`, to clear no later version.")


class Retention(BaseModel):
    """Null is no limit. A field that is left out follows the server's setting."""

    model_config = ConfigDict(extra="forbid")

    trash_days: Days | None = None
    version_days: Days | None = None
    max_old_versions: int | None = Field(None, ge=0, lt=2**31, strict=True)


class SpaceUsage(UsageInfo):
    id: str
    kind: Literal["home", "team"]
    name: str | None = Field(description="The account's or the team's.")
    retention: dict[str, int | float | None] = Field(description="Where it has its own rule.")

    @classmethod
    def of(cls, space: storage.SpaceStorage) -> Self:
        return cls(
            id=space.id.hex(),
            kind="home" if space.account else "team",
            name=space.account or space.team,
            retention=dict(space.retention),
            **space.usage._asdict(),
        )


class Storage(BaseModel):
    items: list[SpaceUsage]
    retention: Retention = Field(description="The server's settings.")


@router.get("/largest")
async def list_largest(
    fs: Files, path: str = "", limit: Annotated[int, Query(ge=1, le=100)] = 10
) -> LargestItems:
    """The folders, files and old versions that take the most room under a folder."""
    found = await fs.largest(paths.parse(path.removesuffix("/")), limit)
    return LargestItems(
        folders=[PlacedItem.of(item) for item in found.folders],
        files=[PlacedItem.of(item) for item in found.files],
        versions=[
            FileWithVersions.of(file, old_versions=number, old_size=size)
            for file, size, number in found.versions
        ],
        versions_size=found.versions_size,
        as_of=as_datetime(found.as_of),
    )


@router.delete("/old-versions", status_code=204)
async def clear_old_versions(
    fs: Files,
    request: Request,
    path: Annotated[str, Query(min_length=1, description='"/" is the whole space.')],
    until: Annotated[FileTime | None, Query(description="Spare what changed later.")] = None,
    item_id: ItemId = None,
) -> None:
    """Delete for good the old versions of a file, or of all the files under a folder."""
    note(path=path)
    refuse_empty_space(request)
    moment = None if until is None else as_moment(until)
    await fs.clear_versions(paths.parse(path.removesuffix("/")), moment, as_id(item_id))


@router.delete("/unfinished-uploads", status_code=204)
async def clear_unfinished_uploads(fs: Files, request: Request) -> None:
    """Cancel all the unfinished uploads into a space: those of other accounts and of links too."""
    refuse_empty_space(request)
    await fs.clear_uploads()


@router.get("/storage")
async def list_storage(_: Administrator, store: OpenStore) -> Storage:
    """Every space's totals, the fullest first."""
    return Storage(
        items=[SpaceUsage.of(space) for space in await storage.of_all(store)],
        retention=Retention(**Policy.of(store.settings)._asdict()),
    )


@router.put("/storage/{space}/retention")
async def set_retention(
    space: Annotated[str, Path(max_length=4096, description="A team's name, or a space's id.")],
    form: Retention,
    caller: Administrator,
    store: OpenStore,
) -> SpaceUsage:
    """Set how long a space keeps its trash and old versions. `{}` follows the settings again."""
    own = form.model_dump(exclude_unset=True)
    terms = [f"{name} {'unlimited' if value is None else value}" for name, value in own.items()]
    note(space=space, detail=", ".join(terms) or "as the settings")
    changed = await storage.set_retention(store, caller, space, own)
    note(space=changed.id.hex(), space_name=changed.team)
    return SpaceUsage.of(changed)
