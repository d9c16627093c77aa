"""Finds events, the latest first.

All but the time is sealed, so every row in the span of time is opened. Each worker writes rows of
its own, which overlap. Rows are read by their last time, and an event is given out once no unread
row can hold a later one.
"""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, or_, select

from app.audit import rows
from app.audit.events import Event, Outcome
from app.audit.table import audit
from app.store.store import Store

_ROWS_AT_ONCE = 32
END_OF_TIME = 2**62
_WHOLE_FOLDERS = frozenset(
    {
        "folder.read",
        "folder.delete",
        "item.move",
        "item.copy",
        "trash.restore",
        "trash.purge",
        "share.create",
        "link.read",
    }
)
"""What is done to all that a folder holds, and so belongs to the history of each path below it."""


class Position(NamedTuple):
    """Where an event stands in the order of the whole log."""

    time: int
    row_id: bytes = b""
    place: int = 0


class Step(NamedTuple):
    found: list[tuple[Position, Event]]
    rest: Position | None
    """All that is still to come is before this. None at the end."""
    examined: int


@dataclass(frozen=True)
class Filter:
    since: int = 0
    account: str | None = None
    action: str | None = None
    outcome: Outcome | None = None
    path: str | None = None

    def matches(self, event: Event) -> bool:
        if event.time < self.since:
            return False
        if event.action == "audit.damaged":  # It may have held a match.
            return True
        return (
            self.account in (None, event.account)
            and self.outcome in (None, event.outcome)
            and self.action in (None, event.action, event.action.partition(".")[0])
            and (self._covers(event.path, event.action) or self._covers(event.to, event.action))
        )

    def _covers(self, path: str | None, action: str) -> bool:
        if self.path is None or path is None:
            return self.path is None
        path = unicodedata.normalize("NFC", path)
        return _within(path, self.path) or (action in _WHOLE_FOLDERS and _within(self.path, path))


def _within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def steps(store: Store, wanted: Filter, before: Position) -> Iterator[Step]:
    """Each step blocks for one short transaction, and holds only a few rows."""
    held: list[tuple[Position, Event]] = []
    last = None
    while True:
        chunk = store.catalogue.read_now(partial(_next_rows, wanted.since, before.time, last))
        examined = 0
        for row in chunk:
            events = rows.events_in(store.vault.ring, row)
            examined += len(events)
            for place, event in enumerate(events):
                if wanted.matches(event) and (at := Position(event.time, row.id, place)) < before:
                    held.append((at, event))
        held.sort(reverse=True)
        if len(chunk) < _ROWS_AT_ONCE:
            yield Step(held, None, examined)
            return
        last = chunk[-1]
        rest = min(before, Position(last.last_at + 1))
        found = [each for each in held if each[0] >= rest]
        del held[: len(found)]
        yield Step(found, rest, examined)


def _next_rows(since: int, until: int, last: Row[Any] | None, db: Connection) -> list[Row[Any]]:
    at = audit.c.last_at
    newest = until + rows.LONGEST_SPAN if last is None else last.last_at
    query = select(audit).where(at >= since, at <= newest, audit.c.first_at <= until)
    if last is not None:
        query = query.where(or_(at < last.last_at, audit.c.id < last.id))
    return list(db.execute(query.order_by(at.desc(), audit.c.id.desc()).limit(_ROWS_AT_ONCE)))
