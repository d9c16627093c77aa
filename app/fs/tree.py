"""Looks up the files and folders of one mount, inside one transaction."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, select

from app.access.actors import Mount
from app.access.rights import ALL
from app.db import names, placement, spaces
from app.db.catalogue import once_per_snapshot
from app.db.schema import nodes
from app.db.statements import Statement
from app.fs.item import ITEMS, PLACE, Item
from app.fs.paths import TreePath
from app.runtime.errors import NotFoundError
from app.vault.keyring import KeyRing

_BY_NAME = Statement(ITEMS.where(nodes.c.name_hash == bindparam("hash")))
_BY_ID = Statement(ITEMS.where(nodes.c.id == bindparam("node")))
_ANY_CHILD = Statement(select(nodes.c.id).where(nodes.c.parent_id == bindparam("folder")).limit(1))

Row = Sequence[Any]


def whole_space(space_id: bytes) -> Mount:
    """For maintenance, which acts for no one."""
    return Mount(space_id, space_id, ALL)


class Tree:
    """Every look-up starts or ends at the mount's root, so what is outside it is not found."""

    def __init__(self, db: Connection, ring: KeyRing, mount: Mount) -> None:
        self.db = db
        self.ring = ring
        self.space_id, root_id, self.rights, self.history_start = mount
        self._shows_quota = mount.shows_quota
        self.losses: dict[int, set[bytes]] = {}
        """What `history` has read of the log: the items replaced or deleted here, by row."""
        self._rows: dict[bytes, Row | None] = {}
        self._children: dict[tuple[bytes, str], Item | None] = {}
        self.root = Item(self.space_id, "", None, is_root=True)
        """If this is the space's top folder, only its id is filled in. `find(())` gives all."""
        self._located: dict[bytes, Item | None] = {self.space_id: self.root}
        if root_id != self.space_id:
            self.root.is_root = False
            if (root := self.locate(root_id)) is None:
                raise NotFoundError("The folder that this access is limited to is gone.")
            root.is_root = True
            self.root, self._located = root, {root_id: root}
        self.root_path = self.root.path_in_space

    @property
    def is_whole_space(self) -> bool:
        return self.root.id == self.space_id

    def read_space(self) -> spaces.State:
        """The space's row, whose refusals tell no more of the quota than the mount shows."""
        query = partial(spaces.state, self.db, self.space_id, is_secret=not self._shows_quota)
        return once_per_snapshot(self.db, self, query)

    def find(self, path: TreePath) -> Item | None:
        if not path:
            root = self.reread(self.root)
            root.is_root = True
            return root
        item, missing = self.descend(self.root, path)
        return None if missing else item

    def get(self, path: TreePath) -> Item:
        if (item := self.find(path)) is None:
            raise NotFoundError("There is no file or folder at this path.")
        return item

    def file(self, path: TreePath) -> Item:
        return require_file(self.find(path))

    def folder(self, path: TreePath) -> Item:
        return require_folder(self.find(path))

    def descend(self, start: Item, path: TreePath) -> tuple[Item, TreePath]:
        """Follow a path as far as it exists. Gives the last item, and the names that are left."""
        for depth, name in enumerate(path):
            if not start.is_folder or (child := self.child(start, name)) is None:
                return start, path[depth:]
            start = child
        return start, ()

    def child(self, folder: Item, name: str) -> Item | None:
        if (folder.id, name) not in self._children:
            name_hash = self.ring.index(folder.id, name)
            self._keep_child(folder, name, name_hash, _BY_NAME.run(self.db, hash=name_hash))
        return self._children[folder.id, name]

    def locate(self, node_id: bytes) -> Item | None:
        """The item with this id. None if it is in the trash, misplaced or outside the mount."""
        below: list[Row] = []
        at: bytes | None = node_id
        while at is not None and at not in self._located:
            self._located[at] = None
            row = self.row(at)
            if row is None or not self.is_placed(row):
                return None
            below.append(row)
            at = row[PLACE][0]
        item = None if at is None else self._located[at]
        for row in reversed(below):
            item = self._located[row[0]] = item and Item.from_row(row, self.name_in(row), item)
        return item

    def path_of(self, node_id: bytes) -> TreePath | None:
        item = self.locate(node_id)
        return None if item is None else item.path

    def children(self, folder: Item) -> list[Item]:
        rows = self.named_rows(nodes.c.parent_id == folder.id)
        return [Item.from_row(row, name, folder) for name, row in rows]

    def is_empty(self, folder: Item) -> bool:
        return _ANY_CHILD.run(self.db, folder=folder.id) is None

    def named_rows(self, which: ColumnElement[bool]) -> list[tuple[str, Row]]:
        """Rows of `ITEMS`, less the tops of spaces and of the trash. A misplaced one raises."""
        rows = self.db.execute(ITEMS.where(which, nodes.c.parent_id.is_not(None))).all()
        return [(self.name_in(self.require_placed(row)), row) for row in rows]

    def preload_children(self, wanted: Iterable[tuple[Item, str]]) -> None:
        """Do in one query what a call of `child` for each would do in many."""
        places = {
            self.ring.index(folder.id, name): (folder, name)
            for folder, name in wanted
            if (folder.id, name) not in self._children  # An edit's new items have no rows yet.
        }
        found = self.db.execute(ITEMS.where(nodes.c.name_hash.in_(places)))
        rows = {row.name_hash: row for row in found}
        for name_hash, (folder, name) in places.items():
            self._keep_child(folder, name, name_hash, rows.get(name_hash))

    def preload_paths(self, wanted: Iterable[tuple[Item, TreePath]]) -> None:
        """Read what `descend` needs for all these, with one query for each level."""
        while wanted := [(start, path) for start, path in wanted if path and start.is_folder]:
            self.preload_children((start, path[0]) for start, path in wanted)
            steps = ((self._children[start.id, path[0]], path[1:]) for start, path in wanted)
            wanted = [(child, rest) for child, rest in steps if child is not None]

    def preload_places(self, ids: Collection[bytes]) -> None:
        """Read what `locate` needs for all these, with one query for each level."""
        while ids := {each for each in ids if each not in self._rows and each not in self._located}:
            rows = self.db.execute(ITEMS.where(nodes.c.id.in_(ids))).all()
            self._rows |= dict.fromkeys(ids) | {row.id: row for row in rows}
            ids = [row.parent_id for row in rows if row.parent_id is not None]

    def reread(self, item: Item) -> Item:
        """The item with its row as that now is, at the same place."""
        if (row := _BY_ID.run(self.db, node=item.id)) is None:
            raise NotFoundError("There is no file or folder at this path.")
        return Item.from_row(row, item.name, item.parent)

    def row(self, node_id: bytes) -> Row | None:
        if node_id not in self._rows:
            self._rows[node_id] = _BY_ID.run(self.db, node=node_id)
        return self._rows[node_id]

    def name_in(self, row: Row) -> str:
        return names.unseal(self.ring, "name", row[0], row[PLACE][3])

    def is_placed(self, row: Row) -> bool:
        """Whether the node is in a folder, and has the MAC of that place."""
        parent_id, name_hash, mac, _ = row[PLACE]
        return bool(parent_id) and mac == placement.mac_of(self.ring, row[0], parent_id, name_hash)

    def require_placed(self, row: Row) -> Row:
        if not self.is_placed(row):
            raise placement.MisplacedError(row[0])
        return row

    def _keep_child(self, folder: Item, name: str, name_hash: bytes, row: Row | None) -> None:
        if row and row[PLACE][2] != placement.mac_of(self.ring, row[0], folder.id, name_hash):
            raise placement.MisplacedError(row[0])
        self._children[folder.id, name] = Item.from_row(row, name, folder) if row else None

    def _forget_places(self) -> None:
        self._rows, self._children, self._located = {}, {}, {self.root.id: self.root}


def require_file(item: Item | None) -> Item:
    if item is None or item.is_folder:
        raise NotFoundError(f"There is no file at this path.{' It is a folder.' if item else ''}")
    return item


def require_folder(item: Item | None) -> Item:
    if item is None or not item.is_folder:
        raise NotFoundError(f"There is no folder at this path.{' It is a file.' if item else ''}")
    return item
