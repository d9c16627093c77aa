"""The shapes of the file routes' requests and replies."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from fastapi import Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from app.access.rights import Right, Role, TokenRights
from app.api.preconditions import ID_PATTERN
from app.fs import mounting, paths
from app.fs.item import Item as TreeItem
from app.fs.item import Version
from app.fs.trash_records import Trashed
from app.http.conditions import etag
from app.http.times import Timestamp
from app.runtime.clock import as_datetime, as_moment
from app.runtime.settings import Settings
from offload.suites import SUITES

PageSize = Annotated[int, Query(ge=1, le=1000)]
Id = Annotated[str, Field(pattern=ID_PATTERN)]
_EARLIEST, _LATEST = (as_moment(datetime(year, 1, 1, tzinfo=UTC)) for year in (1601, 9999))


def _in_range(when: datetime) -> datetime:
    if not _EARLIEST <= as_moment(when) < _LATEST:
        raise ValueError("The year must be from 1601 to 9998.")
    return when


FileTime = Annotated[Timestamp, AfterValidator(_in_range)]


class StoredFile(BaseModel):
    id: str = Field(description="The file's id, which overwrites and moves don't change.")
    path: str
    size: int
    etag: str = Field(description="As in the ETag header, quotes included.")
    cipher: str
    legacy: bool = Field(description="Whether the cipher is a legacy one.")
    devices: dict[str, int] = Field(description="The bytes that each kind of device sealed.")

    @classmethod
    def of(cls, file: TreeItem) -> Self:
        assert file.version is not None
        return cls(
            id=file.id.hex(),
            path=paths.as_text(file.path),
            devices=file.version.devices,
            **_content(file.version),
        )


class StoredFiles(BaseModel):
    items: list[StoredFile]


class VersionInfo(BaseModel):
    version: str
    size: int
    etag: str
    cipher: str
    legacy: bool
    created_at: datetime
    modified_at: datetime
    author: str | None = Field(description="Null for a file that came through a drop link.")
    devices: dict[str, int]

    @classmethod
    def of(cls, version: Version, author: str | None) -> Self:
        return cls(
            version=version.public_id.hex(),
            created_at=as_datetime(version.created_at),
            modified_at=as_datetime(version.shown_time),
            author=author,
            devices=version.devices,
            **_content(version),
        )


class VersionList(BaseModel):
    items: list[VersionInfo]


class LockInfo(BaseModel):
    holder: str = Field(description="The account whose drive has taken the lock.")
    expires_at: datetime = Field(description="Unless the drive renews it.")
    is_inherited: bool = Field(description="Whether it is on a folder that the item is in.")


class Item(BaseModel):
    id: str
    name: str
    type: Literal["file", "folder"]
    size: int = Field(description="For a folder, that of all the files under it.")
    files: int | None = Field(None, description="How many files are under a folder.")
    modified_at: datetime
    etag: str = Field(description="A folder's changes when anything under it does.")
    cipher: str | None = None
    legacy: bool = False
    crc32: str | None = Field(None, description="Of a file, in 8 hex digits. Not through a link.")
    digests: dict[str, str] | None = Field(
        None, description="The digests that the server has verified or worked out, in base64."
    )
    lock: LockInfo | None = Field(None, description="Not through a link.")
    public: bool = Field(False, description="Whether it has a link. Only for who may share.")
    shared: bool = Field(False, description="Whether it is shared with a colleague or a team.")

    @classmethod
    def of(cls, item: TreeItem, **more: Any) -> Self:
        if item.version is None:
            more |= {"size": item.size, "files": item.files, "etag": etag(item)}
        else:
            more |= _content(item.version)
        if item.checksums is not None:
            more |= {"crc32": f"{item.checksums.crc32:08x}", "digests": item.checksums.digests}
        if item.locks:
            lock = max(item.locks, key=lambda each: each.expires_at)
            until, is_inherited = as_datetime(lock.expires_at), lock.node_id != item.id
            more["lock"] = LockInfo(holder=lock.holder, expires_at=until, is_inherited=is_inherited)
        return cls(
            id=item.id.hex(),
            name=item.name,
            type="folder" if item.is_folder else "file",
            modified_at=as_datetime(item.modified_at),
            public=item.is_public,
            shared=item.is_shared,
            **more,
        )


class PlacedItem(Item):
    path: str

    @classmethod
    def of(cls, item: TreeItem, **more: Any) -> Self:
        return super().of(item, **{"path": paths.as_text(item.path)} | more)


class ItemDetails(PlacedItem):
    links: int = Field(description="The links to the item, or to anything in it.")
    links_above: int = Field(description="The download links to the folders that hold it.")


class TrashItem(PlacedItem):
    deleted_at: datetime
    expires_at: datetime | None = Field(description="When it will be deleted for good, if ever.")

    @classmethod
    def of_trashed(cls, trashed: Trashed, settings: Settings) -> Self:
        path, deleted_at = paths.as_text(trashed.path), as_datetime(trashed.deleted_at)
        days = trashed.days_kept(settings)
        expires_at = None if days is None else deleted_at + timedelta(days)
        return cls.of(trashed.item, path=path, deleted_at=deleted_at, expires_at=expires_at)


class Listing(BaseModel):
    items: list[Item]
    next_cursor: str | None


class FolderListing(Listing):
    id: str = Field(description="The listed folder's id.")
    etag: str = Field(description="The listed folder's ETag.")


class TrashListing(BaseModel):
    items: list[TrashItem]
    next_cursor: str | None


class Move(BaseModel):
    model_config = ConfigDict(extra="forbid")

    source: str = Field(alias="from")
    to: str
    overwrite: bool = False
    item_id: Id | None = Field(None, description="412 unless `from` names this item.")
    to_id: Id | None = Field(None, description="412 unless `to` names this item.")
    parent_id: Id | None = Field(None, description="412 unless `to` is in this folder.")
    from_space: str | None = Field(None, description="A name or id. The default is the target's.")


class FileChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    modified_at: FileTime


class ChosenVersion(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: str


class SpaceInfo(BaseModel):
    id: str
    name: str | None = Field(description="Null for the home, and for a token limited to a folder.")
    kind: Literal["home", "team", "shared"]
    owner: str | None = Field(description="Who shared it, if it is a shared folder.")
    team: str | None = Field(description="The team through which it is shared, if any.")
    role: Role = Field(description="The account's there. It is `write` in the home.")
    rights: TokenRights = Field(description="What this session or token may do there.")
    used: int | None = Field(description="Null for a token that may not read the whole space.")
    quota: int | None

    @classmethod
    def of(cls, space: mounting.SpaceInfo) -> Self:
        named: dict[Right, TokenRights] = {
            Right.PURGE: "full",
            Right.WRITE: "write",
            Right.ADD: "add",
        }
        return cls(
            id=space.id.hex(),
            name=space.name,
            kind="home" if space.is_home else "shared" if space.grant else "team",
            owner=space.grant.owner if space.grant else None,
            team=space.team,
            role="write" if space.is_home else space.role or "read",
            rights=next((name for right, name in named.items() if right in space.rights), "read"),
            used=space.used,
            quota=space.quota,
        )


class SpaceList(BaseModel):
    items: list[SpaceInfo]


class UsageInfo(BaseModel):
    """In bytes. The last four add up to `used`."""

    used: int
    quota: int | None
    files: int
    versions: int = Field(description="Old versions of files that are not in the trash.")
    trash: int
    uploads: int = Field(description="Set aside for unfinished uploads.")


class Restore(BaseModel):
    model_config = ConfigDict(extra="forbid")

    to: str | None = Field(None, description="The default is where it was.")


def _content(version: Version) -> dict[str, Any]:
    return {
        "size": version.size,
        "etag": f'"{version.public_id.hex()}"',
        "cipher": version.cipher,
        "legacy": SUITES[version.cipher].legacy,
    }
