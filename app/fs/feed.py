"""Reads a mount's changes from the change log, and waits for new ones.

A cursor is the time of a row of the log, or the log's start. So a cursor from another copy of the
catalogue matches nothing here, and is refused rather than trusted.
"""

import asyncio
import contextlib
import re
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, func, select

from app.db.catalogue import Catalogue
from app.db.schema import changes, spaces, versions
from app.fs import change_log
from app.fs.change_log import Change
from app.fs.item import Item
from app.fs.tree import Tree
from app.runtime.clock import SECOND
from app.runtime.errors import CursorExpiredError, InvalidRequestError, StrongroomError

_ROWS_AT_ONCE = 500
_BYTES_AT_ONCE = 1 << 20
_PAGE = 1000
"""A page ends with the transaction that takes it to this many changes."""
_POLL_SECONDS = 0.2


class Page(NamedTuple):
    items: list[Change]
    cursor: str
    has_more: bool
    clock: int
    """The space's, for waiting. It must not be shown: it tells of changes outside the mount."""


def page(tree: Tree, cursor: str | None) -> Page:
    """A page may be empty and yet have more, when many changes lay outside the mount."""
    root, ours = tree.folder(()), changes.c.space_id == tree.space_id
    times = select(spaces.c.clock, spaces.c.log_start).where(spaces.c.id == tree.space_id)
    clock, start = tree.db.execute(times).one()
    head = start  # The last row that concerns the mount, so that no cursor tells of later ones.
    if root.revision > start:
        first = select(func.min(changes.c.made_at)).where(ours, changes.c.made_at >= root.revision)
        head = tree.db.scalar(first) or start
    after = head if cursor is None else _read_cursor(cursor, root)
    # A cursor from before the log's start still holds if the mount has not changed since.
    if not (after == start or root.revision <= after < start):
        known = select(changes.c.made_at).where(ours, changes.c.made_at == after)
        if tree.db.scalar(known) is None:
            raise change_log.expired()
    after, items = max(after, start), list[Change]()
    later = ours & (changes.c.made_at > after) & (changes.c.made_at <= head)
    for row in _first_rows(tree.db, later):
        if row.made_at > tree.history_start:
            items += change_log.in_row(tree.ring, row, root)
        after = row.made_at
        if len(items) >= _PAGE:
            break
    return Page(items, f"{root.id[:4].hex()}-{after:x}", after < head, clock)


def _first_rows(db: Connection, which: ColumnElement[bool]) -> list[Row[*tuple[Any, ...]]]:
    """A row may hold a thousand changes, so their sizes are looked at before they are fetched."""
    sizes = select(changes.c.made_at, func.length(changes.c.sealed_changes)).where(which)
    last, total = 0, 0
    for made_at, size in db.execute(sizes.order_by(changes.c.made_at).limit(_ROWS_AT_ONCE)).all():
        if total < _BYTES_AT_ONCE:
            last, total = made_at, total + size
    rows = select(changes).where(which, changes.c.made_at <= last)
    return list(db.execute(rows.order_by(changes.c.made_at)))


def _read_cursor(cursor: str, root: Item) -> int:
    if not (match := re.fullmatch(r"([0-9a-f]{8})-([0-9a-f]{1,15})", cursor)):
        raise InvalidRequestError("The cursor is not one that a list of changes gave.")
    if match[1] != root.id[:4].hex():  # Another mount's. Its holder must start again here.
        raise change_log.expired()
    return int(match[2], 16)


def has_its_second(tree: Tree, file: Item) -> bool:
    """Whether nothing else was at the file's path earlier in the second of its last change.

    Only then does a date, which HTTP gives to the second, tell this content from an earlier one.
    """
    second, path = file.changed_at // SECOND * SECOND, file.path
    earlier = second, file.changed_at - 1
    older = select(versions.c.id).where(
        versions.c.node_id == file.id, versions.c.created_at.between(*earlier)
    )
    if file.version and tree.db.scalar(older.where(versions.c.id != file.version.id).limit(1)):
        return False
    if file.moved_at == file.changed_at:  # The move may have replaced another item.
        earlier = second, second + SECOND - 1
    ours = (changes.c.space_id == tree.space_id) & changes.c.made_at.between(*earlier)
    rows = tree.db.execute(select(changes).where(ours, ~changes.c.only_adds).limit(_PAGE)).all()
    try:
        vacated = [
            change.source or change.path
            for row in rows
            for change in change_log.in_row(tree.ring, row, tree.root)
            if change.kind != "created"
        ]
    except CursorExpiredError:
        return False
    return len(rows) < _PAGE and not any(path[: len(each)] == each for each in vacated)


class Watcher:
    """Wakes the requests of this process that wait for a space to change.

    Other workers and replicas tell it nothing, so while any request waits it polls the spaces'
    clocks, with one query for all.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self.is_closed = False
        self._catalogue = catalogue
        self._waiting: dict[asyncio.Event, tuple[bytes, int]] = {}
        self._polling: asyncio.Task[None] | None = None

    async def wait(self, space_id: bytes, clock: int, seconds: float) -> None:
        """Until the space's clock has passed `clock`, or for so long."""
        changed = asyncio.Event()
        self._waiting[changed] = space_id, clock
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), seconds)
        finally:
            del self._waiting[changed]

    def close(self) -> None:
        """End every wait, so that a server that is stopping need not sit them out."""
        self.is_closed = True
        for changed in self._waiting:
            changed.set()

    async def _poll(self) -> None:
        while self._waiting:
            await asyncio.sleep(_POLL_SECONDS)
            with contextlib.suppress(StrongroomError):  # Each request reports it after its wait.
                space_ids = {space_id for space_id, _ in self._waiting.values()}
                clocks = await self._catalogue.read(partial(_clocks, space_ids))
                for changed, (space_id, seen) in self._waiting.items():
                    if clocks.get(space_id, seen) != seen:
                        changed.set()


def _clocks(space_ids: set[bytes], db: Connection) -> dict[bytes, int]:
    query = select(spaces.c.id, spaces.c.clock).where(spaces.c.id.in_(space_ids))
    return {row.id: row.clock for row in db.execute(query)}
