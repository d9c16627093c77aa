"""Each space's log of changes to its tree, in order, with what it takes to undo each.

A row holds the changes of one transaction, sealed. It names their places through a table of
`[parent's index, id, name]`, so that many files in one deep folder spell out its path only once.
The ids also tell which changes lie within a mount.
"""

import json
import logging
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from app.db.schema import changes, spaces
from app.db.statements import Statement
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.tree import Tree
from app.runtime.errors import CursorExpiredError
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

Kind = Literal["created", "modified", "moved", "deleted"]

AnyRow = Row[*tuple[Any, ...]]

_PADDED_TO = 64
_ROWS = 100
_ADD = Statement(insert(changes))
_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Change(NamedTuple):
    kind: Kind
    path: TreePath
    source: TreePath | None
    """Where a moved item was."""
    item_id: bytes
    etag: str | None
    """A file's. None for a folder."""
    size: int
    modified_at: int
    made_at: int


class Entry(NamedTuple):
    """Stored as an array, so a new field goes last and has a default."""

    kind: Kind
    place: int
    source: int | None
    """Where a moved item was, or a created one that came out of a merged or a deleted folder."""
    etag: str | None
    size: int
    modified_at: int
    before: tuple[str, int] | None = None
    """The ETag and time that a modified file had."""
    other_space: str | None = None
    """Where an item went or came from, if it was moved between spaces."""


class Place(NamedTuple):
    parent: int | None
    id: str
    name: str


class Opened(NamedTuple):
    places: list[Place]
    entries: list[Entry]
    author_id: bytes | None
    is_rewind: bool
    made_at: int


class Entries:
    """The changes of one transaction, as it makes them."""

    def __init__(self) -> None:
        self.is_on = True
        """Off while a folder that nobody can see is being filled."""
        self.author_id: bytes | None = None
        self.is_rewind = False
        self._entries: list[Entry] = []
        self._places: list[tuple[int | None, str, str]] = []
        self._indexes: dict[Item, int] = {}

    def created(self, item: Item, other_space: bytes | None = None) -> None:
        self._add("created", item, None, None, other_space)

    def came_out(self, item: Item, source: Item) -> None:
        self._add("created", item, source, None, None)

    def modified(self, item: Item, before: Item) -> None:
        self._add("modified", item, None, (before.etag, before.modified_at), None)

    def moved(self, item: Item, source: Item) -> None:
        self._add("moved", item, source, None, None)

    def deleted(self, item: Item, other_space: bytes | None = None) -> None:
        self._add("deleted", item, None, None, other_space)

    def write(self, db: Connection, ring: KeyRing, space_id: bytes, moment: int) -> None:
        if self._entries:
            author = self.author_id.hex() if self.author_id else None
            text = _as_json([self._places, self._entries, author, self.is_rewind]).encode()
            padded = text + b" " * (-len(text) % _PADDED_TO)
            _ADD.run(
                db,
                space_id=space_id,
                made_at=moment,
                only_adds=all(entry.kind == "created" for entry in self._entries),
                sealed_changes=ring.envelopes.seal("change", record_id(space_id, moment), padded),
            )

    def _add(
        self,
        kind: Kind,
        item: Item,
        source: Item | None,
        before: tuple[str, int] | None,
        other_space: bytes | None,
    ) -> None:
        if self.is_on:
            entry = Entry(
                kind,
                self._index(item),
                self._index(source) if source else None,
                item.etag if item.version else None,
                item.size,
                item.modified_at,
                before,
                other_space.hex() if other_space else None,
            )
            self._entries.append(entry)

    def _index(self, item: Item) -> int:
        new, index = [], None
        for each in item.lineage():
            if (index := self._indexes.get(each)) is not None:
                break
            new.append(each)
        for each in reversed(new):
            self._places.append((index, each.id.hex(), each.name))
            index = self._indexes[each] = len(self._places) - 1
        return self._indexes[item]


def record_id(space_id: bytes, moment: int) -> bytes:
    return space_id + moment.to_bytes(8)


def in_row(ring: KeyRing, row: AnyRow, root: Item) -> Iterator[Change]:
    return under(open_row(ring, row), root)


def under(row: Opened, root: Item) -> Iterator[Change]:
    """The changes under that root. A move into or out of it is a creation or a deletion.

    It raises if the root may have come from another space in this row, since what happened to it
    there is in that space's log.
    """
    places = row.places
    root_id = root.id.hex()

    def path_of(index: int | None) -> TreePath | None:
        names: list[str] = []
        while index is not None:
            index, node_id, name = places[index]
            if node_id == root_id:
                return tuple(reversed(names)) or None
            names.append(name)
        return None

    for entry in row.entries:
        kind, path, source = entry.kind, path_of(entry.place), path_of(entry.source)
        brings_a_folder = kind == "created" and entry.other_space and entry.etag is None
        if brings_a_folder and path is None and root.moved_at >= row.made_at:
            raise expired()
        if kind == "created" or (kind == "moved" and source is None):
            kind, source = "created", None
        elif kind == "moved" and path is None:
            kind, path, source = "deleted", source, None
        if path is not None:
            item_id = bytes.fromhex(places[entry.place].id)
            state = entry.etag, entry.size, entry.modified_at
            yield Change(kind, path, source, item_id, *state, row.made_at)


def arrivals(tree: Tree, folder_id: bytes, after: int, most: int) -> list[bytes] | None:
    """What has been put or renamed in the folder itself since then.

    None if the log doesn't go back so far, or has over `most` changes since.
    """
    start = select(spaces.c.log_start).where(spaces.c.id == tree.space_id)
    if tree.db.execute(start).scalar_one() > after:
        return None
    found, wanted, left = [], folder_id.hex(), most
    for row in rows_after(tree, after):
        try:
            places, entries, *_ = open_row(tree.ring, row)
        except CursorExpiredError:
            return None
        if (left := left - len(entries)) < 0:
            return None
        for kind, place, *_ in entries:
            parent, node_id, _ = places[place]
            if kind in ("created", "moved") and parent is not None and places[parent].id == wanted:
                found.append(bytes.fromhex(node_id))
    return found


def rows_after(tree: Tree, moment: int) -> Iterator[AnyRow]:
    """The oldest first."""
    ours = select(changes).where(changes.c.space_id == tree.space_id).order_by(changes.c.made_at)
    while rows := tree.db.execute(ours.where(changes.c.made_at > moment).limit(_ROWS)).all():
        yield from rows
        moment = rows[-1].made_at


def rows_between(tree: Tree, start: int, end: int) -> Iterator[AnyRow]:
    """The latest first, less those at the two times themselves."""
    ours = select(changes).where(changes.c.space_id == tree.space_id, changes.c.made_at > start)
    query = ours.order_by(changes.c.made_at.desc()).limit(_ROWS)
    while rows := tree.db.execute(query.where(changes.c.made_at < end)).all():
        yield from rows
        end = rows[-1].made_at


def open_row(ring: KeyRing, row: AnyRow) -> Opened:
    try:
        text = ring.envelopes.open(
            "change", record_id(row.space_id, row.made_at), row.sealed_changes
        )
    except EnvelopeError:
        log.error("A row of the change log of space %s is damaged.", row.space_id.hex())
        raise expired() from None
    places, entries, author, is_rewind = json.loads(text)
    return Opened(
        [Place._make(place) for place in places],
        [Entry(*fields[: len(Entry._fields)]) for fields in entries],
        bytes.fromhex(author) if author else None,
        is_rewind,
        row.made_at,
    )


def expired() -> CursorExpiredError:
    return CursorExpiredError(
        "The change log no longer goes back to this cursor. Get a new cursor, then list again."
    )


def prune(db: Connection, space_id: bytes, before: int, most: int) -> int:
    """Drop some of the rows that are older than that, and tell how many."""
    ours = changes.c.space_id == space_id
    old = select(changes.c.made_at).where(ours, changes.c.made_at < before)
    oldest = old.order_by(changes.c.made_at).limit(most).subquery()
    if (last := db.scalar(select(func.max(oldest.c.made_at)))) is None:
        return 0
    db.execute(update(spaces).where(spaces.c.id == space_id).values(log_start=last))
    return db.execute(delete(changes).where(ours, changes.c.made_at <= last)).rowcount
