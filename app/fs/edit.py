"""Changes the tree of one mount, inside one transaction.

Every change to a tree is made of the few steps here. Each heeds locks, and keeps the quota, the
folders' totals and the space's clock, so that no operation can forget one of them.

The clock gives the order of changes. It is a counter that keeps up with the time of day when it
can, and never goes back.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from app.access import members, revocations
from app.access.actors import Mount
from app.access.changes import AccessChange, OutdateFolders, RestoreVersions
from app.db import names, placement, spaces, totals, versions
from app.db.schema import nodes
from app.db.schema import versions as version_rows
from app.db.statements import Statement
from app.db.totals import Difference
from app.db.versions import Version
from app.fs import drive_names
from app.fs.change_log import Entries
from app.fs.item import Item
from app.fs.lock_records import LockTable
from app.fs.paths import TreePath
from app.fs.tree import Tree
from app.runtime.clock import now
from app.runtime.errors import AlreadyExistsError, ConflictError
from app.runtime.ids import new_id
from app.vault.keyring import KeyRing

_ADD = Statement(insert(nodes))
_CHANGE = Statement(update(nodes).where(nodes.c.id == bindparam("node")))


class Edit(Tree):
    """New rows wait in memory and are written together. Call `finish` at the end."""

    def __init__(self, db: Connection, ring: KeyRing, mount: Mount) -> None:
        super().__init__(db, ring, mount)
        self.space = self.read_space()
        """The space's row, as it was when the edit began."""
        self.clock = self.space.clock
        self.vacated_at = self.space.vacated_at
        """When a path in the space last lost its content to a move, a deletion or a restore."""
        self.log = Entries()
        self.has_revoked = False
        self.locks = LockTable(self, self.space)
        self.lock_holder: tuple[bytes, Collection[bytes]] | None = None
        """The actor, and the locks that it shows. Maintenance has none, and no lock stops it."""
        self.is_s3 = False
        """Whether what it replaces or deletes is kept only for the time that S3's undo has."""
        self._size = self._items = 0
        self._differences = defaultdict[bytes, Difference](Difference)
        self._new_folders: set[bytes] = set()
        self._new_nodes: list[dict[str, Any]] = []
        self._new_versions: list[dict[str, Any]] = []
        self._restored: list[tuple[bytes, bytes]] = []
        self._outdated: set[OutdateFolders] = set()
        self._switched: list[tuple[Version, Version, int]] = []

    @property
    def usage(self) -> spaces.State:
        return self.space._replace(used=self.space.used + self._size)

    def tick(self, at_least: int = 0) -> int:
        self.clock = max(now(), self.clock + 1, at_least)
        return self.clock

    def charge(self, size: int | None, items: int = 0) -> None:
        """Count bytes and items against the quota. What is negative is given back."""
        self._size += size or 0
        self._items += items
        if size is not None and size >= 0 and items >= 0:
            self.space.check_room(self._size)
        if items > 0:
            self.space.check_items(self._items)

    def has_made(self, folder: Item) -> bool:
        return folder.id in self._new_folders

    def require_unlocked(self, item: Item) -> None:
        if self.lock_holder is not None:
            self.locks.require(item, *self.lock_holder)

    def child(self, folder: Item, name: str) -> Item | None:
        if folder.id in self._new_folders:
            return self._children.get((folder.id, name))
        return super().child(folder, name)

    def make_folders(self, start: Item, path: TreePath) -> Item:
        """Make what is missing of the path, and give the last folder."""
        folder, missing = self.descend(start, path)
        require_no_file(folder)
        for name in missing:
            folder = self.add_folder(folder, name)
        return folder

    def add_folder(self, parent: Item, name: str, folder_id: bytes | None = None) -> Item:
        self.charge(None, 1)
        folder = Item(folder_id or new_id(), name, parent, None, now(), revision=self.tick())
        self._new_folders.add(folder.id)
        return self._add(parent, folder)

    def add_hidden_folder(self, folder_id: bytes) -> None:
        """A folder with no place yet. The caller gives it a row in the trash."""
        self.charge(None, 1)
        row = {"id": folder_id, "space_id": self.space_id, "revision": self.tick()}
        mac = placement.mac_of(self.ring, folder_id, self.space_id, None)
        _ADD.run(self.db, modified_at=now(), place_mac=mac, **row)

    def add_version(
        self,
        parent: Item,
        name: str,
        current: Item | None,
        version: Version,
        author_id: bytes,
        sealed_checksums: bytes,
    ) -> Item:
        """Give a file a new current version. The file is made if `current` is None."""
        self.charge(version.size, 1)
        stamp, moment = self.tick(version.created_at), version.modified_at
        if moment is None and stamp > now():  # The clock is ahead of the time of day.
            moment = now()
        version = version._replace(
            created_at=stamp, modified_at=moment, sealed_checksums=sealed_checksums
        )
        self._new_versions.append(version.row(author_id))
        if current is not None:
            return self._switch(current, version)
        file = Item(version.file_id, name, parent, version, version.shown_time, 0, version.size, 1)
        return self._add(parent, file)

    def restore_version(self, file: Item, version: Version) -> Item:
        """Make an old version the current one. No byte is copied, and none is given up."""
        self.vacated_at = self.tick()
        restored = self._switch(file, version)
        self.write_rows()
        versions.CHANGE.run(self.db, version=version.id, **versions.CURRENT)
        _CHANGE.run(self.db, node=file.id, moved_at=self.clock)
        self._restored.append((file.id, version.public_id))
        return self.reread(restored)

    def set_time(self, item: Item, moment: int) -> Item:
        self.require_unlocked(item)
        self.tick()
        if item.version is not None:
            versions.CHANGE.run(self.db, version=item.version.id, modified_at=moment)
        _CHANGE.run(self.db, node=item.id, modified_at=moment)
        self._count(item.parent or item, 0, 0, names_changed=False)
        changed = self.reread(item)
        changed.is_root = item.is_root
        self.log.modified(changed, item)
        return changed

    def drop_version(self, version: Version) -> None:
        """Delete for good a version that is no longer current."""
        self.write_rows()
        versions.drop(self.db, [version.id])
        self.charge(-version.size, -1)

    def drop(self, item: Item) -> None:
        """Delete a file or an empty folder for good, at once."""
        self.detach(item)
        self.log.deleted(item)
        query = select(*version_rows.c["id", "size"]).where(version_rows.c.node_id == item.id)
        sizes = {row.id: row.size for row in self.db.execute(query)}
        versions.drop(self.db, sizes)
        self.db.execute(delete(nodes).where(nodes.c.id == item.id))
        self.charge(-sum(sizes.values()), -(len(sizes) or 1))

    def detach(self, item: Item) -> None:
        """Take an item, with all that is under it, out of its folder. The caller logs it."""
        if item.is_root or item.parent is None:
            raise ConflictError("The top folder can't be moved or deleted.")
        self.require_unlocked(item.parent)
        if self.lock_holder is not None:
            # A lock is on the path, and doesn't go along.
            self.locks.remove(self.locks.require_within(item, *self.lock_holder))
        if item.parent.id == self.space_id:
            members.note_vacated_name(self.db, self.ring, self.space_id, item.name)
            if item.is_folder:
                drive_names.note_vacated(self.db, self.ring, self.space_id, item.name)
        self._before_move()
        mac = placement.mac_of(self.ring, item.id, self.space_id, item.parent.id)
        nowhere = {"parent_id": None, "name_hash": None, "sealed_name": None}
        _CHANGE.run(self.db, node=item.id, place_mac=mac, **nowhere)
        self._count(item.parent, -item.size, -item.files)

    def attach(self, item: Item, parent: Item, name: str) -> Item:
        """Put a detached item into a folder. The caller logs it."""
        if self.child(parent, name) is not None:
            raise AlreadyExistsError("A file or folder is already at that path.")
        self.require_unlocked(parent)
        self._before_move()
        _CHANGE.run(self.db, node=item.id, moved_at=self.clock, **self._place(parent, name, item))
        self._count(parent, item.size, item.files)
        if item.is_folder and name != item.name:
            drive_names.note_renamed(self.db, self.ring, item.id, name)
        return replace(item, name=name, parent=parent, moved_at=self.clock)

    def revoke(self, change: AccessChange) -> None:
        if isinstance(change, OutdateFolders):  # Each costs a synced write, and once is enough.
            if change in self._outdated:
                return
            self._outdated.add(change)
        revocations.apply_and_record(self.db, self.ring, change)
        self.has_revoked = True

    def adopt(self, draft: "Edit") -> bool:
        """Take over the new items of an edit that was made in a read, if they still fit.

        Any change to the tree moves the space's clock. Re-encryption doesn't, so a draft that
        replaces a version never fits.
        """
        same = self.space == draft.space and self.rights == draft.rights and self.ring is draft.ring
        if not same or draft._switched:
            return False
        self.clock, self.log = draft.clock, draft.log
        self._size, self._items = draft._size, draft._items
        self._differences.update(draft._differences)
        self._new_nodes = [row.copy() for row in draft._new_nodes]
        self._new_versions = [row.copy() for row in draft._new_versions]
        return True

    def write_rows(self) -> None:
        """Write the new rows now, so that other rows can refer to them."""
        _ADD.insert_all(self.db, self._new_nodes)
        versions.ADD.insert_all(self.db, self._new_versions)
        for old, new, moment in self._switched:
            versions.CHANGE.run(self.db, version=old.id, replaced_at=moment, is_s3_undo=self.is_s3)
            _CHANGE.run(self.db, node=new.file_id, version_id=new.id, modified_at=new.shown_time)
        self._new_nodes, self._new_versions, self._switched = [], [], []

    def write_totals(self) -> None:
        """Bring the folders' rows up to date, for reading them again."""
        self._note_totals()
        totals.flush(self.db)

    def finish(self) -> None:
        self._note_totals()
        if self._restored:
            self.revoke(RestoreVersions(at=self.clock, files=tuple(self._restored)))
        self.log.write(self.db, self.ring, self.space_id, self.clock)
        if self._size or self._items or self.clock != self.space.clock:
            times = {"clock": self.clock, "vacated_at": self.vacated_at}
            spaces.add(self.db, self.space_id, self._size, self._items, **times)

    def _note_totals(self) -> None:
        self.write_rows()
        for folder_id, difference in self._differences.items():
            difference.revision = self.clock
            totals.note(self.db, folder_id, difference)
        self._differences.clear()

    def _add(self, parent: Item, item: Item) -> Item:
        self.require_unlocked(parent)
        row = {
            "id": item.id,
            "space_id": self.space_id,
            "version_id": item.version and item.version.id,
            "revision": item.revision,
            "modified_at": item.modified_at,
        }
        self._new_nodes.append(row | self._place(parent, item.name, item))
        self._children[parent.id, item.name] = item
        self._count(parent, item.size, item.files)
        self.log.created(item)
        return item

    def _switch(self, file: Item, version: Version) -> Item:
        assert file.version is not None
        assert file.parent is not None
        self.require_unlocked(file)
        self._switched.append((file.version, version, self.clock))
        changed = file.in_version(version)
        self._children[file.parent.id, file.name] = changed
        self._count(file.parent, version.size - file.size, 0, names_changed=False)
        self.log.modified(changed, file)
        return changed

    def _count(
        self, folder: Item | None, size: int, files: int, *, names_changed: bool = True
    ) -> None:
        assert folder is not None
        difference = self._differences[folder.id]
        difference.size += size
        difference.files += files
        if names_changed:
            difference.modified_at = now()

    def _place(self, parent: Item, name: str, item: Item) -> dict[str, Any]:
        name_hash = self.ring.index(parent.id, name)
        return {
            "parent_id": parent.id,
            "name_hash": name_hash,
            "place_mac": placement.mac_of(self.ring, item.id, parent.id, name_hash),
            "sealed_name": names.seal(self.ring, "name", item.id, name),
        }

    def _before_move(self) -> None:
        self.write_rows()
        self._new_folders.clear()
        self._forget_places()
        self.vacated_at = self.tick()


def require_no_file(item: Item) -> None:
    if not item.is_folder:
        raise ConflictError("A file stands where this path needs a folder.")
