"""One space's tree of files and folders, inside one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Connection, bindparam, insert, select, update

from app.db import names, placement
from app.db.schema import nodes, versions
from app.db.statements import Statement, Values
from app.fs.paths import TreePath
from app.runtime.clock import now
from app.runtime.errors import AlreadyExistsError, ConflictError, NotFoundError
from app.runtime.ids import new_id
from app.vault.keyring import KeyRing


@dataclass(frozen=True, slots=True)
class Version:
    id: bytes
    file_id: bytes
    size: int
    cipher: str
    devices: dict[str, int]
    created_at: int
    moved_at: int = 0
    """When its file, or a folder above that, was last moved or restored."""
    modified_at: int | None = None
    """If a client gave one. It is known only of a version that is being added or listed."""
    fails_crc: bool = False

    @property
    def shown_time(self) -> int:
        return self.created_at if self.modified_at is None else self.modified_at

    @property
    def at_path_since(self) -> int:
        return max(self.created_at, self.moved_at)


@dataclass(frozen=True, slots=True)
class Node:
    id: bytes
    parent_id: bytes | None
    modified_at: int
    version: Version | None
    """A file's current version. A folder has none."""
    moved_at: int = 0

    @classmethod
    def from_row(cls, row: Sequence[Any], above_moved_at: int = 0) -> Self:
        """Read a row that begins with the columns of `NODES`."""
        node_id, parent_id, modified_at, moved_at, version_id, size, cipher, devices, made = row[:9]
        moved_at = max(moved_at or 0, above_moved_at)
        version = version_id and Version(
            version_id, node_id, size, cipher, devices, made, moved_at, fails_crc=bool(row[9])
        )
        return cls(node_id, parent_id, modified_at, version, moved_at)


NODES = select(
    *nodes.c["id", "parent_id", "modified_at", "moved_at", "version_id"],
    *versions.c["size", "cipher", "devices", "created_at", "fails_crc"],
).outerjoin_from(nodes, versions, versions.c.id == nodes.c.version_id)

_THIS = nodes.c.id == bindparam("node")
_BY_NAME = Statement(
    NODES.add_columns(nodes.c.place_mac).where(nodes.c.name_hash == bindparam("hash"))
)
_PLACE = Statement(
    select(*nodes.c["parent_id", "sealed_name", "name_hash", "place_mac"]).where(_THIS)
)
_ADD = Statement(insert(nodes))
_CHANGE = Statement(update(nodes).where(_THIS).returning(nodes.c.parent_id))
_REVISE = Statement(
    update(nodes).where(_THIS).values(revision=nodes.c.revision + 1).returning(nodes.c.parent_id)
)


class Tree:
    """Every look-up starts at the space's root, so another space's files are simply not found."""

    def __init__(self, db: Connection, ring: KeyRing, space_id: bytes) -> None:
        self.db = db
        self.ring = ring
        self.space_id = space_id
        self.has_revoked = False

    def find(self, path: TreePath) -> Node | None:
        chain = self._walk(path)
        return chain[-1] if len(chain) > len(path) else None

    def file(self, path: TreePath) -> tuple[Node, Version]:
        node = self.find(path)
        if node is None or node.version is None:
            hint = " It is a folder." if node else ""
            raise NotFoundError(f"There is no file at this path.{hint}")
        return node, node.version

    def folder(self, path: TreePath) -> Node:
        node = self.find(path)
        if node is None or node.version is not None:
            hint = " It is a file." if node else ""
            raise NotFoundError(f"There is no folder at this path.{hint}")
        return node

    def path_of(self, node_id: bytes) -> TreePath | None:
        """Where a node is now. None if it is in the trash, gone, misplaced or in another space."""
        path: list[str] = []
        while node_id != self.space_id:
            row = _PLACE.run(self.db, node=node_id)
            if row is None or row[0] is None:
                return None
            if row[3] != placement.mac_of(self.ring, node_id, row[0], row[2]):
                return None
            path.append(names.unseal(self.ring, "name", node_id, row[1]))
            node_id = row[0]
        return tuple(reversed(path))

    def file_to_replace(self, path: TreePath) -> Version | None:
        """The version that a write to `path` would follow. Raises if no file can be there."""
        chain = self._walk(path)
        if len(chain) <= len(path):
            _require_folder(chain[-1])
            return None
        if chain[-1].version is None:
            raise ConflictError("A folder has this name.")
        return chain[-1].version

    def make_folders(self, path: TreePath) -> bytes:
        """Make what is missing of the path, and give the last folder's id."""
        chain = self._walk(path)
        _require_folder(chain[-1])
        folder_id = chain[-1].id
        for name in path[len(chain) - 1 :]:
            folder_id = self.add(folder_id, name)
        return folder_id

    def add(self, parent_id: bytes, name: str, version: Version | None = None) -> bytes:
        """Add a file with its first version, or a folder."""
        node_id = version.file_id if version else new_id()
        fields = {
            "id": node_id,
            "space_id": self.space_id,
            "version_id": version.id if version else None,
            "revision": 0,
            "modified_at": version.shown_time if version else now(),
        }
        _ADD.run(self.db, **fields, **self._place(parent_id, name, node_id))
        self._touch(parent_id)
        return node_id

    def set_version(self, version: Version) -> None:
        self.change_file(version.file_id, version_id=version.id, modified_at=version.shown_time)

    def change_file(self, node_id: bytes, **fields: object) -> None:
        """Its folder may now sort otherwise, so that gets a new revision."""
        self._revise_parent(_CHANGE.run(self.db, node=node_id, **fields))

    def detach(self, node: Node) -> None:
        """Take a node, with all that is under it, out of its folder."""
        if node.parent_id is None:
            raise ConflictError("The top folder can't be moved or deleted.")
        nowhere = {"parent_id": None, "name_hash": None, "sealed_name": None}
        place_mac = placement.mac_of(self.ring, node.id, self.space_id, None)
        _CHANGE.run(self.db, node=node.id, place_mac=place_mac, **nowhere)
        self._touch(node.parent_id)

    def attach(self, node_id: bytes, path: TreePath) -> None:
        """Put a detached node at `path`, making missing folders."""
        if self.find(path) is not None:
            raise AlreadyExistsError("A file or folder is already at that path.")
        parent_id = self.make_folders(path[:-1])
        place = self._place(parent_id, path[-1], node_id)
        _CHANGE.run(self.db, node=node_id, moved_at=now(), **place)
        self._touch(parent_id)

    def _walk(self, path: TreePath) -> list[Node]:
        """The root, then as much of the path as exists."""
        chain = [Node(self.space_id, None, 0, None)]
        for name in path:
            name_hash = self.ring.index(chain[-1].id, name)
            if (row := _BY_NAME.run(self.db, hash=name_hash)) is None:
                break
            if row[-1] != placement.mac_of(self.ring, row[0], chain[-1].id, name_hash):
                raise placement.MisplacedError(row[0])
            chain.append(Node.from_row(row, chain[-1].moved_at))
        return chain

    def _place(self, parent_id: bytes, name: str, node_id: bytes) -> dict[str, Any]:
        name_hash = self.ring.index(parent_id, name)
        return {
            "parent_id": parent_id,
            "name_hash": name_hash,
            "place_mac": placement.mac_of(self.ring, node_id, parent_id, name_hash),
            "sealed_name": names.seal(self.ring, "name", node_id, name),
        }

    def _touch(self, folder_id: bytes) -> None:
        self._revise_parent(_REVISE.run(self.db, node=folder_id, modified_at=now()))

    def _revise_parent(self, changed: Values | None) -> None:
        if changed is not None and changed[0] is not None:
            _REVISE.run(self.db, node=changed[0])


def _require_folder(node: Node) -> None:
    if node.version is not None:
        raise ConflictError("A file stands where this path needs a folder.")
