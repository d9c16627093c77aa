"""Applies the revocations that the store has and the catalogue lacks.

This comes before a rebuild adds any upload, so a folder that has moved doesn't take along what was
uploaded to its old path afterwards. `latest` then tells the rebuild what became of each upload.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, delete, select, update

from app.access import revocations
from app.access.changes import (
    AccessChange,
    EndCredential,
    EndLink,
    HandOver,
    MovedItem,
    MoveToSpace,
    RestoreVersions,
    SetGrant,
)
from app.db import versions
from app.db.catalogue import Catalogue
from app.db.placement import MisplacedError
from app.db.schema import accounts, credentials, grants, nodes, shares, spaces, trash
from app.db.schema import versions as version_rows
from app.db.spaces import renew_fingerprint
from app.db.versions import Version
from app.fs import hand_over, paths, renaming
from app.fs.edit import Edit
from app.fs.item import ITEMS, Item
from app.fs.paths import TreePath
from app.fs.tree import Tree, whole_space
from app.maintenance import inventory, placing
from app.runtime.errors import ConflictError
from app.store import revocation_records as records
from app.vault.vault import Vault

_AT_ONCE = 500

AnyRow = Row[*tuple[Any, ...]]


@dataclass
class Replayed:
    applied: int = 0
    damaged: list[str] = field(default_factory=list)
    """The keys of the records that can't be read."""
    new_accounts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """A line for each item that is not where its user would look for it. It holds names."""
    ended_links: list[str] = field(default_factory=list)


def replay(catalogue: Catalogue, vault: Vault) -> Replayed:
    ring, found, damaged = vault.ring, {}, []
    for name in sorted(records.in_store(vault.objects) - catalogue.read_now(records.in_catalogue)):
        if (sealed := records.sound_copy(ring, vault.objects, name)) is None:
            damaged.append(name.key)
        else:
            found[name] = sealed
    changes = [revocations.decode(ring, name, sealed) for name, sealed in found.items()]

    def apply(db: Connection) -> Replayed:
        known = records.in_catalogue(db)  # Another server may be starting too.
        outcome, changes_files = Replayed(len(found), damaged), False
        for at, (name, sealed) in enumerate(found.items()):
            if name in known:
                continue
            if isinstance(change := changes[at], MoveToSpace):
                _Move(db, vault, change, outcome).run()
            elif isinstance(change, HandOver):
                _hand_over(db, vault, change, outcome)
            elif isinstance(change, RestoreVersions):
                _restore_versions(db, change)
            else:
                change.apply_again(db, ring, islice(changes, at + 1, None))
            changes_files |= isinstance(change, MoveToSpace | HandOver | RestoreVersions)
            records.add_row(db, name, sealed, is_stored=True)
        if changes_files:
            placing.count_again(db)
        elif not known.issuperset(found):
            renew_fingerprint(db)
        return outcome

    return catalogue.write_now(apply) if found else Replayed(0, damaged)


class Place(NamedTuple):
    at: int
    space_id: bytes
    path: TreePath
    mover_home_id: bytes
    version_ids: tuple[bytes, ...]


class Current(NamedTuple):
    at: int
    version_id: bytes


class Latest(NamedTuple):
    """What the revocations last say of some files. Each `at` compares with a version's time."""

    places: dict[bytes, list[Place]]
    """Every move of a file, in order."""
    versions: dict[bytes, Current]

    def keeper_of(self, version: Version) -> bytes | None:
        """If its file has moved without it, the only space that may have it: the mover's home."""
        keeper = None
        for move in self.places.get(version.file_id, ()):
            is_left_out = _is_left_out(version, move.at, move.version_ids)
            keeper = (keeper or move.mover_home_id) if is_left_out else None
        return keeper


def _is_left_out(version: Version, moved_at: int, moved: tuple[bytes, ...]) -> bool:
    return version.created_at < moved_at and version.public_id not in moved


def latest(db: Connection, vault: Vault, file_ids: Collection[bytes]) -> Latest:
    found, ring = Latest({}, {}), vault.ring
    for name, own in records.rows(db).items() if file_ids else ():
        is_sound = records.opened(ring, name, own) is not None
        if (sealed := own if is_sound else records.sound_copy(ring, vault.objects, name)) is None:
            continue
        change = revocations.decode(ring, name, sealed)
        if isinstance(change, RestoreVersions):
            for file_id, version_id in change.files:
                if file_id in file_ids:
                    found.versions[file_id] = Current(change.at, version_id)
        for move in _moves_in(change):
            for item, path in move.paths():
                if item.id in file_ids and item.version_ids:
                    found.places.setdefault(item.id, []).append(
                        Place(move.at, move.space_id, path, move.mover_home_id, item.version_ids)
                    )
                    found.versions[item.id] = Current(move.at, item.version_ids[0])
    return found


def _moves_in(change: AccessChange) -> Iterable[MoveToSpace]:
    if isinstance(change, HandOver):
        return (*change.moves, *(each.move for each in change.trashed))
    return (change,) if isinstance(change, MoveToSpace) else ()


def _hand_over(db: Connection, vault: Vault, change: HandOver, outcome: Replayed) -> None:
    ring, space_id = vault.ring, change.heir_home_id
    outcome.new_accounts += placing.require_space(db, ring, space_id)
    if db.scalar(select(spaces.c.is_removed).where(spaces.c.id == space_id)):
        return
    for folder_id, path in change.folders:
        edit = placing.editing(db, ring, space_id)
        # If the way is blocked, each move finds a place for its own item.
        with suppress(ConflictError, MisplacedError):
            if edit.row(folder_id) is None:
                parent = edit.make_folders(edit.root, path[:-1])
                edit.add_folder(parent, renaming.free_name(edit, parent, path[-1], 255), folder_id)
                edit.write_totals()
    moves = list(change.moves)
    for trashed in change.trashed:
        if not hand_over.pass_trashed(db, ring, change.home_id, trashed):
            moves.append(trashed.move)
    for move in moves:
        _Move(db, vault, move, outcome).place()
    change.apply(db, ring)


def _restore_versions(db: Connection, change: RestoreVersions) -> None:
    for file_id, version_id in change.files:
        row = db.execute(ITEMS.where(nodes.c.id == file_id)).first()
        is_behind = row is not None and Item.from_row(row, "", None).written_at < change.at
        if is_behind and placing.make_current(db, file_id, version_id):
            _change(db, file_id, moved_at=change.at)


class _Left(NamedTuple):
    """An item that this catalogue has in a moved folder, and that was not there at the move."""

    id: bytes
    space_id: bytes
    name: str
    folder_path: TreePath | None


class _Move:
    """Moves exactly the items that the record lists, wherever this catalogue has them."""

    def __init__(self, db: Connection, vault: Vault, move: MoveToSpace, outcome: Replayed) -> None:
        self._db = db
        self._vault = vault
        self._ring = vault.ring
        self._move = move
        self._outcome = outcome

    def run(self) -> None:
        self._end_access_to({item.id for item in self._move.items})
        self._outcome.ended_links += placing.end_links_that_show(self._db, self._ring, self.place())

    def place(self) -> list[bytes]:
        """Gives the files whose current version here may be one that was withdrawn."""
        db, move = self._db, self._move
        rows = {row.id: row for row in self._rows(nodes.c.id, [item.id for item in move.items])}
        files = [item for item in move.items if item.version_ids and item.id in rows]
        held = {item.id: item for item in files if self._has_withdrawn_version(item)}
        # Only an earlier move's holding back puts a file in another's home, and there it stays.
        others_homes = set(db.scalars(select(accounts.c.home_id))) - {move.mover_home_id}
        for node_id in [each for each in held if rows[each].space_id in others_homes]:
            del rows[node_id], held[node_id]
        if not rows or not self._is_usable(move.space_id):
            return []
        if held and (
            move.space_id == move.mover_home_id or not self._is_usable(move.mover_home_id)
        ):
            held = {}
        left = self._left_behind(rows)
        detached = {item.id for item in move.items if item.id in rows and self._moves(item, rows)}
        for node_id in {*detached, *held, *(each.id for each in left)}:
            _change(db, node_id, parent_id=None, name_hash=None, sealed_name=None)
            db.execute(delete(trash).where(trash.c.node_id == node_id))
        for space_id, ids in ((move.space_id, rows), (move.mover_home_id, held)):
            for some in _batches(ids):
                db.execute(update(nodes).where(nodes.c.id.in_(some)).values(space_id=space_id))
        self._place_all(rows.keys() - held, detached)
        for item in held.values():
            edit = placing.editing(db, self._ring, move.mover_home_id)
            why = "it has a version that was deleted for good before its move to another space"
            self._set_aside(edit, item.id, item.name, why)
        for node_id in {move.items[0].id, *held}:
            _change(db, node_id, moved_at=move.at)
        for each in sorted(left, key=lambda each: len(each.folder_path or ())):
            edit = placing.editing(db, self._ring, each.space_id)
            if each.folder_path is None:
                self._set_aside(edit, each.id, each.name, "its folder has gone to another space")
            else:
                self._put(edit, each.id, (*each.folder_path, each.name))
        return [
            item.id
            for item in files
            if item.id in rows and (item.id in held or not self._is_up_to_date(item, rows[item.id]))
        ]

    def _end_access_to(self, node_ids: Collection[bytes]) -> None:
        # The changes that end links find them by space and owner, which the move has changed.
        for link in self._db.execute(select(*shares.c["id", "node_id"])).all():
            if link.node_id in node_ids:
                EndLink(id=link.id).apply(self._db, self._ring)
        for grant in self._db.execute(select(*grants.c["id", "node_id"])).all():
            if grant.node_id in node_ids:
                SetGrant(id=grant.id, role=None).apply(self._db, self._ring)
        # A folder that comes back at another path would take in earlier uploads to that path.
        for token in self._db.execute(select(*credentials.c["id", "folder_id"])).all():
            if token.folder_id in node_ids:
                EndCredential(id=token.id).apply(self._db, self._ring)

    def _rows(self, column: ColumnElement[bytes], ids: list[bytes]) -> Iterator[AnyRow]:
        query = ITEMS.add_columns(nodes.c.space_id)
        for some in _batches(ids):
            yield from self._db.execute(query.where(column.in_(some))).all()

    def _is_usable(self, space_id: bytes) -> bool:
        """The clean-up would purge what is moved into a removed space."""
        self._outcome.new_accounts += placing.require_space(self._db, self._ring, space_id)
        return not self._db.scalar(select(spaces.c.is_removed).where(spaces.c.id == space_id))

    def _has_withdrawn_version(self, file: MovedItem) -> bool:
        """Whether a backup has brought back a version that only the mover is known to have seen."""
        query = versions.VERSIONS.where(version_rows.c.node_id == file.id)
        return any(
            _is_left_out(version, self._move.at, file.version_ids)
            and self._vault.has_manifest(version.id)
            for version in map(versions.from_row, self._db.execute(query).all())
        )

    def _is_up_to_date(self, file: MovedItem, row: AnyRow) -> bool:
        if row.version_id is None or row.version_created_at > self._move.at:
            return True
        is_current = (row.version_first_id or row.version_id) == file.version_ids[0]
        return is_current or placing.make_current(self._db, file.id, file.version_ids[0])

    def _moves(self, item: MovedItem, rows: dict[bytes, AnyRow]) -> bool:
        """Whether it needs another parent or name than it has here."""
        if item.parent is None:
            return True
        name_hash = self._ring.index(self._move.items[item.parent].id, item.name)
        return bool(rows[item.id].name_hash != name_hash)

    def _left_behind(self, rows: dict[bytes, AnyRow]) -> list[_Left]:
        folder_ids, left = [row.id for row in rows.values() if row.version_id is None], []
        tree_of = cache(lambda space_id: Tree(self._db, self._ring, whole_space(space_id)))
        for row in self._rows(nodes.c.parent_id, folder_ids):
            tree, item_row = tree_of(row.space_id), row[:-1]
            if row.id not in rows and tree.is_placed(item_row):
                name, path = tree.name_in(item_row), tree.path_of(row.parent_id)
                left.append(_Left(row.id, row.space_id, name, path))
        return left

    def _place_all(self, known: set[bytes], detached: set[bytes]) -> None:
        db, move = self._db, self._move
        edit, top = placing.editing(db, self._ring, move.space_id), move.items[0]
        if top.id not in known:
            if top.version_ids:
                return
            edit.add_hidden_folder(top.id)
        folder_path = edit.path_of(move.folder_id)
        path = (*(move.folder_path if folder_path is None else folder_path), top.name)
        folders = {0: self._put(edit, top.id, path)}
        for index, item in enumerate(move.items):
            if item.parent is None:
                continue
            parent = folders[item.parent]
            if item.id in known and item.id in detached:
                placing.attach(edit, item.id, parent, item.name)
            if not item.version_ids:
                if item.id not in known:
                    edit.add_folder(parent, item.name, item.id)
                folders[index] = Item(item.id, item.name, parent)
        edit.write_totals()

    def _put(self, edit: Edit, node_id: bytes, path: TreePath) -> Item:
        """What stands in the way had left that path by the time of the move."""
        try:
            other, missing = edit.descend(edit.root, path)
            if not missing or not other.is_folder:
                edit.detach(other)
                self._set_aside(
                    edit, other.id, other.name, f"{paths.as_text(other.path)} was taken"
                )
            return placing.attach_at(edit, node_id, path)
        except (ConflictError, MisplacedError):
            return self._set_aside(edit, node_id, path[-1], f"{paths.as_text(path)} was taken")

    def _set_aside(self, edit: Edit, node_id: bytes, name: str, why: str) -> Item:
        item = placing.set_aside(edit, node_id, name)
        place = "/".join([*inventory.owner_of(self._db, self._ring, edit.space_id), *item.path])
        self._outcome.notes.append(f"aside: {place}: {why}.")
        return item


def _batches(ids: Iterable[bytes]) -> Iterator[list[bytes]]:
    rest = iter(ids)
    while some := list(islice(rest, _AT_ONCE)):
        yield some


def _change(db: Connection, node_id: bytes, **fields: object) -> None:
    db.execute(update(nodes).where(nodes.c.id == node_id).values(fields))
