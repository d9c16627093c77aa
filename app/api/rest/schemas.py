"""The shapes of the file routes' requests and replies."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from fastapi import Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from app.access.rights import Role
from app.fs import paths
from app.fs.paths import TreePath
from app.fs.trash import Trashed
from app.fs.tree import Node, Version
from app.http.conditions import etag
from app.http.times import Timestamp
from app.runtime.clock import as_datetime
from offload.suites import SUITES

PageSize = Annotated[int, Query(ge=1, le=1000)]
ID_PATTERN = "^[0-9a-f]{32}$"
Id = Annotated[str, Field(pattern=ID_PATTERN)]


def _in_range(when: datetime) -> datetime:
    if not datetime(1601, 1, 1, tzinfo=UTC) <= when < datetime(9999, 1, 1, tzinfo=UTC):
        raise ValueError("The year must be from 1601 to 9998.")
    return when


FileTime = Annotated[Timestamp, AfterValidator(_in_range)]


class StoredFile(BaseModel):
    id: str = Field(description="The file's. It stays the same through overwrites and moves.")
    path: str
    size: int
    etag: str = Field(description="As in the ETag header, quotes included.")
    cipher: str
    legacy: bool = Field(description="Whether the cipher is a legacy one.")
    devices: dict[str, int] = Field(description="The bytes that each kind of device sealed.")

    @classmethod
    def of(cls, path: TreePath, version: Version) -> Self:
        return cls(
            id=version.file_id.hex(),
            path=paths.as_text(path),
            devices=version.devices,
            **_content(version),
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
            version=version.id.hex(),
            created_at=as_datetime(version.created_at),
            modified_at=as_datetime(version.shown_time),
            author=author,
            devices=version.devices,
            **_content(version),
        )


class VersionList(BaseModel):
    items: list[VersionInfo]


class Item(BaseModel):
    id: str
    name: str
    type: Literal["file", "folder"]
    size: int = Field(0, description="0 for a folder.")
    modified_at: datetime
    etag: str | None = None
    cipher: str | None = None
    legacy: bool = False

    @classmethod
    def of(cls, name: str, node: Node, **more: Any) -> Self:
        return cls(
            id=node.id.hex(),
            name=name,
            type="file" if node.version else "folder",
            modified_at=as_datetime(node.modified_at),
            **(_content(node.version) if node.version else {}),
            **more,
        )


class PlacedItem(Item):
    path: str

    @classmethod
    def at(cls, path: TreePath, node: Node) -> Self:
        return cls.of(path[-1], node, path=paths.as_text(path))


class ItemDetails(PlacedItem):
    links: int = Field(description="Those to it, or to anything in it.")
    links_above: int = Field(description="The download links to the folders that hold it.")


class TrashItem(PlacedItem):
    deleted_at: datetime

    @classmethod
    def of_trashed(cls, item: Trashed) -> Self:
        name, deleted_at = item.path.rpartition("/")[2], as_datetime(item.deleted_at)
        return cls.of(name, item.node, path=item.path, deleted_at=deleted_at)


class Listing(BaseModel):
    items: list[Item]
    next_cursor: str | None


class FolderListing(Listing):
    id: str = Field(description="The folder's own.")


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


class Copy(Move):
    from_space: str | None = Field(None, description="A name or id. The default is the target's.")


class FileChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    modified_at: FileTime


class ChosenVersion(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: str


class SpaceInfo(BaseModel):
    id: str
    name: str | None = Field(description="Null for the home.")
    kind: Literal["home", "team"]
    role: Role
    used: int
    quota: int | None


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
        "etag": etag(version),
        "cipher": version.cipher,
        "legacy": SUITES[version.cipher].legacy,
    }
