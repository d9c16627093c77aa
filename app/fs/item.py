"""A file or folder, at the place where a transaction found it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sqlalchemy import select

from app.content.checksums import Checksums
from app.db.schema import nodes, versions
from app.db.versions import DETAILS
from app.db.versions import Version as Version
from app.fs.paths import TreePath

_OWN = nodes.c[
    "id", "modified_at", "moved_at", "size", "files", "revision", "s3_role", "sealed_spelling"
]
ITEMS = select(
    *_OWN,
    versions.c.id.label("version_id"),
    *(column.label(f"version_{column.name}") for column in DETAILS),
    *nodes.c["parent_id", "name_hash", "place_mac", "sealed_name"],
).outerjoin_from(nodes, versions, versions.c.id == nodes.c.version_id)
PLACE = slice(-4, None)
"""The last columns of `ITEMS`, which say where the node is."""


@dataclass(frozen=True, slots=True)
class Lock:
    id: bytes
    node_id: bytes
    holder_id: bytes
    is_shared: bool
    is_deep: bool
    expires_at: int
    owner: str = field(repr=False)
    """What the client said of itself."""
    holder: str = ""
    """The account's name."""
    levels_up: int = 0
    """How far above the item that it covers the lock was taken."""


@dataclass(slots=True, eq=False)
class Item:
    id: bytes
    name: str = field(repr=False)
    parent: "Item | None" = field(repr=False)
    """None for a space's top folder, and for an item in the trash."""
    version: Version | None = None
    """A file's current version. A folder has none."""
    modified_at: int = 0
    moved_at: int = 0
    """When it, or a folder between it and the mount's root, was last moved or restored."""
    size: int = 0
    files: int = 0
    """With `size`, a folder's total. A file counts itself."""
    revision: int = 0
    s3_role: str | None = None
    sealed_spelling: bytes | None = field(default=None, repr=False)
    is_root: bool = False
    checksums: Checksums | None = None
    locks: Sequence[Lock] = ()
    is_public: bool = False
    """Whether a link leads to it."""
    is_shared: bool = False
    properties: dict[str, str] | None = field(default=None, repr=False)
    """Like all from the checksums on, they are there only where they were asked for."""

    @classmethod
    def from_row(cls, row: Sequence[Any], name: str, parent: "Item | None") -> Self:
        """Read a row of `ITEMS`."""
        node_id, modified_at, moved_at, size, files, revision, role, spelling, version_id = row[:9]
        version = None
        if version_id is not None:
            version = Version(version_id, node_id, *row[9 : PLACE.start])
            size, files = version.size, 1
        above = parent.moved_at if parent and not parent.is_root else 0
        moved_at = max(moved_at or 0, above)
        return cls(
            node_id,
            name,
            parent,
            version,
            modified_at,
            moved_at,
            size,
            files,
            revision,
            role,
            spelling,
        )

    @property
    def is_folder(self) -> bool:
        return self.version is None

    @property
    def etag(self) -> str:
        """Without quotes. A folder's changes when anything under the folder does."""
        if self.version is None:
            return f"{self.id[:8].hex()}{self.revision:016x}"
        return self.version.public_id.hex()

    @property
    def written_at(self) -> int:
        """When a file's version was committed, or anything under a folder last changed."""
        return self.version.created_at if self.version else self.revision

    @property
    def changed_at(self) -> int:
        """When its present content came to its path. For any one path this never goes back."""
        return max(self.written_at, self.moved_at)

    @property
    def path(self) -> TreePath:
        """From the mount's root. Nothing else about its place may be shown to the actor."""
        names, item = [], self
        while not item.is_root and item.parent is not None:
            names.append(item.name)
            item = item.parent
        return tuple(reversed(names))

    @property
    def path_in_space(self) -> TreePath:
        return tuple(reversed([item.name for item in self.lineage() if item.parent is not None]))

    def in_version(self, version: Version) -> Self:
        """The file as it is with that version."""
        return replace(
            self, version=version, size=version.size, modified_at=version.shown_time, checksums=None
        )

    def lineage(self) -> Iterator["Item"]:
        """The item itself, and then each folder above it, up to the top of the space."""
        item: Item | None = self
        while item is not None:
            yield item
            item = item.parent

    def is_within(self, other: "Item") -> bool:
        return any(item.id == other.id for item in self.lineage())
