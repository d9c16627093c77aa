"""Gives all that is in a leaver's home to an heir, one transaction at a time.

Each step works out from the catalogue what is left, so a hand-over that was cut short just goes on.

Items keep their ids, and so their versions, links and grants. A folder that is too large for one
step gets a *successor* in the heir's home, and is emptied into that. So does the home's top. Other
folders move whole: one with a link or a grant, which must never show only a part, and one in the
trash.
"""

import hashlib
from collections import Counter
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, delete, select, update

from app.access import members
from app.access.changes import HandOver, MoveToSpace, TrashedItem
from app.access.rights import may_write
from app.db import names, placement, spaces, totals
from app.db.access_rows import GRANTS, SHARES, AccessTable
from app.db.schema import grants, item_locks, nodes, shares, trash, uploads
from app.fs import moving, paths, properties, renaming, trash_records, upload_records
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.tree import whole_space
from app.fs.upload_records import NoSuchUploadError
from app.runtime.errors import DamagedError
from app.vault.keyring import KeyRing

_MOST_MOVES = 50
_MOST_FILES = 2000
"""A step makes several queries for each move, but only a few for all the files in a folder."""
_IS_PASSED_ON = trash_records.IS_RESTORABLE | trash_records.IS_IMPLIED


class Terms(NamedTuple):
    leaver_id: bytes
    home_id: bytes
    heir_id: bytes
    heir_home_id: bytes
    folder_name: str
    """For the successor of the home's top. It gets a number if the heir has that name."""
    max_name_size: int
    author_id: bytes


class Progress(NamedTuple):
    counts: Counter[str]
    """Of `files`, `trashed`, `links` and `grants`."""
    folder: TreePath | None
    is_done: bool


def step(db: Connection, ring: KeyRing, terms: Terms) -> Progress:
    """Run it by `revocations.commit`, until it is done."""
    totals.flush(db)
    db.execute(delete(item_locks).where(item_locks.c.space_id == terms.home_id))
    return _Step(db, ring, terms).run()


def teams_closed_to_heir(db: Connection, ring: KeyRing, terms: Terms) -> set[bytes]:
    """The teams in which the leaver has links or grants that the heir could not keep working."""
    owned = (select(t.c.space_id).where(t.c.owner_id == terms.leaver_id) for t in (shares, grants))
    found = {space_id for query in owned for space_id in db.scalars(query.distinct())}
    return {
        space_id
        for space_id in found - {terms.home_id}
        if not may_write(members.role(db, ring, terms.heir_id, space_id))
    }


def pass_trashed(db: Connection, ring: KeyRing, home_id: bytes, trashed: TrashedItem) -> bool:
    """Move an item from the home's trash to the heir's. Gives False if it is not truly there."""
    node_id, space_id = trashed.move.items[0].id, trashed.move.space_id
    this, query = trash.c.node_id == node_id, select(trash.c.folder_id, nodes.c.place_mac)
    row = db.execute(query.join_from(trash, nodes).where(this, _IS_PASSED_ON)).first()
    if row is None or row.place_mac != placement.mac_of(ring, node_id, home_id, row.folder_id):
        return False
    below = nodes.c.id.in_(select(spaces.subtrees([node_id]).c.id))
    db.execute(update(nodes).where(below).values(space_id=space_id))
    mac = placement.mac_of(ring, node_id, space_id, trashed.folder_id)
    db.execute(update(nodes).where(nodes.c.id == node_id).values(place_mac=mac))
    path = names.seal(ring, "path", node_id, paths.as_text(trashed.path))
    place = {"space_id": space_id, "folder_id": trashed.folder_id, "sealed_path": path}
    db.execute(update(trash).where(this).values(place))
    return True


class _Step:
    def __init__(self, db: Connection, ring: KeyRing, terms: Terms) -> None:
        self._db, self._ring, self._terms = db, ring, terms
        self._origin = Edit(db, ring, whole_space(terms.home_id))
        self._target = Edit(db, ring, whole_space(terms.heir_home_id))
        self._origin.log.author_id = self._target.log.author_id = terms.author_id
        self._counts = Counter[str]()
        self._made: dict[bytes, Item] = {}
        self._moves: list[MoveToSpace] = []
        self._trashed: list[TrashedItem] = []

    def run(self) -> Progress:
        origin, target, terms = self._origin, self._target, self._terms
        has_moved = self._move_from_tree() or self._move_from_trash()
        link_ids, grant_ids = (self._to_pass_on(each, has_moved) for each in (SHARES, GRANTS))
        self._counts.update(links=len(link_ids), grants=len(grant_ids))
        top = self._find_successor(terms.home_id)[1]
        if has_work := has_moved or bool(link_ids or grant_ids):
            change = HandOver(
                at=target.clock,
                home_id=terms.home_id,
                heir_id=terms.heir_id,
                heir_home_id=terms.heir_home_id,
                top_id=top.id if top else None,
                folders=tuple((each.id, each.path) for each in self._made.values()),
                moves=tuple(self._moves),
                trashed=tuple(self._trashed),
                link_ids=tuple(link_ids),
                grant_ids=tuple(grant_ids),
            )
            target.revoke(change)
        origin.finish()
        target.finish()
        return Progress(self._counts, top.path if top else None, not has_work)

    def _move_from_tree(self) -> bool:
        origin, folder = self._origin, self._origin.root
        while True:
            some = select(nodes.c.id).where(nodes.c.parent_id == folder.id).limit(_MOST_MOVES)
            rows = origin.named_rows(nodes.c.id.in_(self._db.scalars(some).all()))
            items = [Item.from_row(row, name, folder) for name, row in rows]
            if whole := [item for item in items if not self._is_split(item)]:
                self._move(_within_a_step(whole), self._successor(folder))
                return True
            if not items:
                break
            folder = items[0]
        if not folder.is_root:
            self._successor(folder)
            origin.drop(folder)
        return not folder.is_root

    def _is_split(self, item: Item) -> bool:
        def is_tied(table: Table) -> bool:
            return (
                self._db.scalar(select(table.c.id).filter_by(node_id=item.id).limit(1)) is not None
            )

        if not item.is_folder:
            return False
        is_large = item.files > _MOST_FILES or self._find_successor(item.id)[1] is not None
        return is_large and not is_tied(shares) and not is_tied(grants)

    def _move(self, items: list[Item], folder: Item) -> None:
        origin, target = self._origin, self._target
        for item in items:
            name = renaming.free_name(target, folder, item.name, self._terms.max_name_size)
            origin.detach(item)
            moved = target.attach(moving.change_space(origin, target, item), folder, name)
            self._moves.append(
                moving.record(target, moved, folder.id, folder.path, target.space_id)
            )
            origin.log.deleted(item, target.space_id)
            target.log.created(moved, origin.space_id)
            self._counts["files"] += item.files

    def _move_from_trash(self) -> bool:
        origin, target = self._origin, self._target
        query = select(trash).where(trash.c.space_id == origin.space_id, _IS_PASSED_ON)
        rows = {row.node_id: row for row in self._db.execute(query.limit(_MOST_MOVES))}
        for item in _within_a_step(
            [Item.from_row(origin.row(each) or (), "", None) for each in rows]
        ):
            row, top = rows[item.id], self._successor(origin.root)
            path = names.unseal(self._ring, "path", item.id, row.sealed_path).split("/")
            item.name = path[-1]
            moving.change_space(origin, target, item)
            # Not in the top's successor, where a link might show it.
            aside = (f"Trash of {top.name}", item.id.hex())
            move = moving.record(target, item, b"", aside, target.space_id)
            successor = row.folder_id and self._find_successor(row.folder_id)[1]
            trashed = TrashedItem(
                move, successor.id if successor else row.folder_id, (*top.path, *path)
            )
            if not pass_trashed(self._db, self._ring, origin.space_id, trashed):
                raise placement.MisplacedError(item.id)
            self._trashed.append(trashed)
            self._counts["trashed"] += row.state is None
        return bool(rows)

    def _to_pass_on(self, sealed: AccessTable, has_moved: bool) -> list[bytes]:
        """Those whose items have just moved. At the end, those in teams and to the home's top."""
        terms, table = self._terms, sealed.table
        if has_moved:
            is_there = nodes.c.id == table.c.node_id, nodes.c.space_id == terms.heir_home_id
            moved = table.c.space_id == terms.home_id, select(nodes.c.id).where(*is_there).exists()
            return [row.id for row in sealed.rows(self._db, self._ring, *moved)]
        closed = teams_closed_to_heir(self._db, self._ring, terms)
        is_in_team: ColumnElement[bool] = table.c.space_id.not_in([terms.home_id, *closed])
        rest = table.c.owner_id == terms.leaver_id, is_in_team | (table.c.node_id == terms.home_id)
        rows = sealed.rows(self._db, self._ring, *rest)[:_MOST_MOVES]
        for row in rows:
            if row.node_id == terms.home_id:
                self._lead_uploads_to_successor(row.id)
        return [row.id for row in rows]

    def _lead_uploads_to_successor(self, link_id: bytes) -> None:
        origin = self._origin
        top = self._successor(origin.root)
        unfinished = select(uploads.c.id).where(uploads.c.sender_id == link_id, ~uploads.c.finished)
        for upload_id in self._db.scalars(unfinished).all():
            with suppress(NoSuchUploadError, DamagedError):  # Such an upload can't go on anyway.
                state = upload_records.load(origin, upload_id, link_id)
                held = top.id if state.plan.folder_id == origin.space_id else state.plan.folder_id
                upload_records.change_plan(origin, state, root_id=top.id, folder_id=held)

    def _successor(self, folder: Item) -> Item:
        target, terms = self._target, self._terms
        parent = target.root
        for each in reversed(list(folder.lineage())):
            successor_id, found = self._find_successor(each.id)
            if found is None:
                wanted = terms.folder_name if each.is_root else each.name
                name = renaming.free_name(target, parent, wanted, terms.max_name_size)
                found = self._made[successor_id] = target.add_folder(parent, name, successor_id)
                target.write_rows()
                properties.copy(self._db, self._ring, {each.id: successor_id})
            parent = found
        return parent

    def _find_successor(self, folder_id: bytes) -> tuple[bytes, Item | None]:
        """Its id derives from the folder's. One that the heir has deleted is passed over."""
        for number in count():
            seed = b"successor%b%b%d" % (self._target.space_id, folder_id, number)
            successor_id = hashlib.sha256(seed).digest()[:16]
            found = self._made.get(successor_id) or self._target.locate(successor_id)
            if found or self._target.row(successor_id) is None:
                break
        return successor_id, found


def _within_a_step(items: list[Item]) -> list[Item]:
    """The first of them, and as many more as fit."""
    taken, files = list[Item](), 0
    for item in items:
        files += item.files
        if taken and files > _MOST_FILES:
            break
        taken.append(item)
    return taken
