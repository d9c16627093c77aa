"""The trash: putting items in, listing them, and restoring them. `purging` deletes for good.

An item remembers the folder that it was deleted from by id, and so returns to that folder wherever
it has gone. If the folder is in the trash too, a *stand-in* is made for it, whose id derives from
the folder's. When the folder itself is restored later, it takes its stand-in's place and contents.
A stand-in is for one stay in the trash. If the folder is restored elsewhere, the two are unrelated.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Row, delete, insert, select, tuple_, update

from app.db import names, placement
from app.db.schema import nodes, trash
from app.fs import history, linked_items, object_keys, paths
from app.fs.edit import Edit, require_no_file
from app.fs.item import ITEMS, PLACE, Item
from app.fs.paths import TreePath
from app.fs.retention_policy import Own, Policy, own_of
from app.fs.tree import Tree
from app.runtime.errors import AlreadyExistsError, NotFoundError
from app.runtime.settings import Settings

Hidden = Literal["copying", "purging", "temporary", "implied"]
"""An editor's temporary is listed only for who asks, and is kept for `TEMPORARY_DAYS`. A folder
that S3 implied is never listed. It is there to show its keys the way back."""
TEMPORARY_DAYS = 7
Position = tuple[int, bytes]
"""The time of an item's deletion, and its id."""

_ROWS = select(
    *trash.c["sealed_path", "folder_id", "deleted_at", "is_s3_undo", "state"],
    *ITEMS.selected_columns,
)
_IS_TEMPORARY = trash.c.state == "temporary"
IS_RESTORABLE = trash.c.state.is_(None) | _IS_TEMPORARY
IS_IMPLIED = trash.c.state == "implied"
_ITEM = slice(5, None)


class _Step(NamedTuple):
    name: str
    folder_id: bytes | None = None
    """The folder in the trash that had this name, if one had."""
    stand_in_id: bytes | None = None


class _Origin(NamedTuple):
    """The way to where an item belongs."""

    folder: Item
    """The last folder on the way that is in the tree."""
    missing: tuple[_Step, ...] = ()


class Trashed(NamedTuple):
    item: Item
    deleted_at: int
    is_misplaced: bool
    origin: _Origin
    stand_in: Item | None
    is_s3_undo: bool
    is_temporary: bool
    retention: Own

    def days_kept(self, settings: Settings) -> float | None:
        if self.is_temporary:
            return TEMPORARY_DAYS
        if self.is_s3_undo:
            return settings.s3_undo_days
        return Policy.of(settings, self.retention).trash_days

    @property
    def path(self) -> TreePath:
        """Where a restore would put it."""
        if self.stand_in is not None:
            return self.stand_in.path
        return self.origin.folder.path + tuple(step.name for step in self.origin.missing)

    @property
    def position(self) -> Position:
        return self.deleted_at, self.item.id


def put(edit: Edit, item: Item, state: Hidden | None = None) -> None:
    edit.detach(item)
    linked_items.note_move(edit, item, item.parent, None)
    add_row(edit, item.id, item.path_in_space, item.parent.id if item.parent else None, state)
    edit.log.deleted(item)


def add_row(
    edit: Edit, node_id: bytes, path: TreePath, folder_id: bytes | None, state: Hidden | None = None
) -> None:
    sealed = names.seal(edit.ring, "path", node_id, paths.as_text(path))
    row = {"node_id": node_id, "space_id": edit.space_id, "sealed_path": sealed, "state": state}
    edit.db.execute(
        insert(trash).values(
            deleted_at=edit.clock, folder_id=folder_id, is_s3_undo=edit.is_s3, **row
        )
    )


def page(
    tree: Tree, before: Position | None, limit: int, *, temporaries: bool = False
) -> list[Trashed]:
    """Up to `limit` items that were deleted from the mount, the latest first."""
    origins, found = _Origins(tree), list[Trashed]()
    while len(found) < limit:
        earlier = [tuple_(trash.c.deleted_at, trash.c.node_id) < before] if before else []
        earlier.append(trash.c.deleted_at > tree.history_start)
        rows = _rows(
            tree, limit, _IS_TEMPORARY if temporaries else trash.c.state.is_(None), *earlier
        )
        found += origins.describe(rows)
        if len(rows) < limit:
            break
        before = rows[-1].deleted_at, rows[-1].id
    return found[:limit]


def find(tree: Tree, node_id: bytes) -> Trashed:
    this = trash.c.node_id == node_id, trash.c.deleted_at > tree.history_start
    for found in _Origins(tree).describe(_rows(tree, 1, IS_RESTORABLE, *this)):
        return found
    raise NotFoundError("That is not in the trash.")


def top(tree: Tree, node_id: bytes) -> Trashed | None:
    """The item, if it was deleted from the mount and can come back, even if it is never listed."""
    this = trash.c.node_id == node_id, trash.c.deleted_at > tree.history_start
    found = _Origins(tree).describe(_rows(tree, 1, IS_RESTORABLE | IS_IMPLIED, *this))
    return next((each for each in found if not each.is_misplaced), None)


def note_return(edit: Edit, item: Item, new_parent: Item) -> None:
    """For an item that a rewind takes out of the trash, or out of a folder there."""
    *_, deleted = item.lineage()
    trashed = top(edit, deleted.id)
    deleted_from = trashed and _deleted_from(edit, trashed)
    linked_items.note_move(edit, replace(item, parent=None), deleted_from, new_parent)


def restore(edit: Edit, trashed: Trashed, to: TreePath | None) -> Item:
    item, stand_in, gained = trashed.item, None, list[tuple[Item, Item]]()
    if trashed.is_misplaced:
        raise placement.MisplacedError(item.id)
    deleted_from = _deleted_from(edit, trashed)
    if to is not None:
        parent, name = edit.make_folders(edit.root, to[:-1]), to[-1]
    elif (stand_in := trashed.stand_in) and stand_in.parent:
        parent, name = stand_in.parent, stand_in.name
        edit.detach(stand_in)
        edit.log.deleted(stand_in)
    else:
        parent, name = _make_way(edit, trashed.origin), item.name
    edit.db.execute(delete(trash).where(trash.c.node_id == item.id))
    linked_items.note_move(edit, item, deleted_from, parent)
    restored = edit.attach(item, parent, name)
    if stand_in is not None:
        gained = _merge(edit, stand_in, restored)
        edit.write_totals()
        restored = edit.reread(restored)
    edit.log.created(restored)
    # A mount inside the folder sees none of its return, and must be told of what it has gained.
    for each, source in gained:
        edit.log.came_out(each, source)
    return restored


def _deleted_from(tree: Tree, trashed: Trashed) -> Item:
    way = tuple(step.name for step in trashed.origin.missing[:-1])
    return tree.descend(trashed.origin.folder, way)[0]


def _make_way(edit: Edit, origin: _Origin) -> Item:
    folder = origin.folder
    for name, original_id, wanted in origin.missing[:-1]:
        if (child := edit.child(folder, name)) is None:
            # A token outlives its folder, and must not pass to a new one by its id.
            is_free = wanted and not edit.row(wanted) and not linked_items.has_token(edit, wanted)
            child = edit.add_folder(folder, name, wanted if is_free else None)
            if original_id and (row := edit.row(original_id)):
                object_keys.note_stand_in(edit, child, Item.from_row(row, name, None))
        require_no_file(folder := child)
    return folder


def _merge(edit: Edit, stand_in: Item, restored: Item) -> list[tuple[Item, Item]]:
    """Move the stand-in's contents into the folder, and drop it. No file is replaced.

    Gives the items that were moved, as they are and as they were.
    """
    waiting, emptied, moved = [(stand_in, restored)], {}, []
    while waiting:
        source, target = waiting.pop()
        for child in edit.children(source):
            if (other := edit.child(target, child.name)) is None:
                edit.detach(child)
                moved.append((edit.attach(child, target, child.name), child))
            elif other.is_folder and child.is_folder:
                waiting.append((child, other))
            else:
                raise AlreadyExistsError(
                    "A name in this folder is taken where it belongs. Restore it to another path."
                )
        linked_items.follow_to_folder(edit, source, target)
        emptied[source.id] = target.id
    _redirect(edit, emptied)
    edit.db.execute(delete(nodes).where(nodes.c.id.in_(emptied)))
    edit.charge(None, -len(emptied))
    return moved


def _redirect(edit: Edit, successors: dict[bytes, bytes]) -> None:
    """Have what was deleted from each of these folders return to its successor."""
    query = select(nodes.c.id, nodes.c.place_mac, trash.c.folder_id).join_from(trash, nodes)
    theirs = query.where(trash.c.space_id == edit.space_id, trash.c.folder_id.in_(successors))
    for node_id, mac, old in edit.db.execute(theirs).all():
        if mac == placement.mac_of(edit.ring, node_id, edit.space_id, old):
            new = successors[old]
            new_mac = placement.mac_of(edit.ring, node_id, edit.space_id, new)
            edit.db.execute(update(trash).where(trash.c.node_id == node_id).values(folder_id=new))
            edit.db.execute(update(nodes).where(nodes.c.id == node_id).values(place_mac=new_mac))


def _stay(top: Row[*tuple[Any, ...]]) -> bytes:
    """Tells one stay of an item in the trash from its others, since a restore sets `moved_at`.

    The time of the deletion would not do, because a recovery sets that anew.
    """
    return b"%b%d" % (top.id, top.moved_at or 0)


def _stand_in_id(folder_id: bytes, stay: bytes) -> bytes:
    return hashlib.sha256(b"stand-in" + folder_id + stay).digest()[:16]


def _rows(tree: Tree, limit: int, *which: ColumnElement[bool]) -> list[Row[*tuple[Any, ...]]]:
    query = (
        _ROWS.select_from(*ITEMS.get_final_froms())
        .join(trash, trash.c.node_id == nodes.c.id)
        .where(trash.c.space_id == tree.space_id, *which)
        .order_by(trash.c.deleted_at.desc(), trash.c.node_id.desc())
    )
    return list(tree.db.execute(query.limit(limit)))


class _Origins:
    """Finds where trashed items belong, looking each folder up once."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._of_folder: dict[bytes, _Origin | None] = {}
        self._stays: dict[bytes | None, bytes | None] = {}
        """For each folder, the stay of the item in the trash that it is or lies in."""

    def describe(self, rows: list[Row[*tuple[Any, ...]]]) -> Iterator[Trashed]:
        """Less those that belong outside the mount."""
        folders = [row for row in rows if row.version_id is None]
        stand_in_ids = {row.id: _stand_in_id(row.id, _stay(row)) for row in folders}
        retention = own_of(self._tree.db, self._tree.space_id) if rows else {}
        folder_ids = {row.folder_id for row in rows if row.folder_id}
        self._tree.preload_places({*folder_ids, *stand_in_ids.values()})
        for row in rows:
            is_placed, path, folder_id = self._read(row)
            origin = self._below(self._of(folder_id) if folder_id else None, path, _Step(path[-1]))
            if origin is not None and self._shows(row, origin.folder):
                item = Item.from_row(row[_ITEM], path[-1], None)
                stand_in = self._tree.locate(stand_in_ids[row.id]) if item.is_folder else None
                yield Trashed(
                    item,
                    row.deleted_at,
                    not is_placed,
                    origin,
                    stand_in,
                    bool(row.is_s3_undo),
                    row.state is not None,
                    retention,
                )

    def _shows(self, row: Row[*tuple[Any, ...]], folder: Item) -> bool:
        since = 0 if folder.is_root else folder.moved_at
        is_its_own = folder.id == row.folder_id
        return history.shows(self._tree, row.id, row.deleted_at, since if is_its_own else None)

    def _read(self, row: Row[*tuple[Any, ...]]) -> tuple[bool, TreePath, bytes | None]:
        """Whether the row is genuine, the path that the item had, and its folder."""
        ring, space_id = self._tree.ring, self._tree.space_id
        is_placed = row.place_mac == placement.mac_of(ring, row.id, space_id, row.folder_id)
        path = names.unseal(ring, "path", row.id, row.sealed_path if is_placed else b"")
        return is_placed, tuple(path.split("/")), row.folder_id if is_placed else None

    def _below(
        self,
        above: _Origin | None,
        path: TreePath,
        last: _Step,
        *,
        by_path: bool = True,
    ) -> _Origin | None:
        """Where the folder above is gone for good, a whole space's mount goes by the old path."""
        if above is not None:
            return _Origin(above.folder, (*above.missing, last))
        if by_path and self._tree.is_whole_space:
            return _Origin(self._tree.root, (*map(_Step, path[:-1]), last))
        return None

    def _of(self, folder_id: bytes) -> _Origin | None:
        tree, known = self._tree, self._of_folder
        climbed: list[tuple[bytes, TreePath, bytes | None]] = []
        at: bytes | None = folder_id
        while at is not None and at not in known:
            known[at] = None
            if folder := tree.locate(at):
                known[at] = _Origin(folder)
            elif (row := tree.row(at)) and tree.is_placed(row):
                climbed.append((at, (tree.name_in(row),), None))
                at = row[PLACE][0]
            elif tops := _rows(tree, 1, IS_RESTORABLE | IS_IMPLIED, trash.c.node_id == at):
                _, path, above = self._read(tops[0])
                climbed.append((at, path, _stay(tops[0])))
                at = above
        origin, stay = None if at is None else known[at], self._stays.get(at)
        for node_id, path, own_stay in reversed(climbed):
            stay = self._stays[node_id] = own_stay or stay
            stand_in_id = stay and _stand_in_id(node_id, stay)
            if stand_in_id and (stand_in := tree.locate(stand_in_id)):
                origin = _Origin(stand_in)
            else:
                step = _Step(path[-1], node_id, stand_in_id)
                origin = self._below(origin, path, step, by_path=own_stay is not None)
            known[node_id] = origin
        return origin
