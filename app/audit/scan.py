"""Reads the log's events in order, the latest first.

All but the time is sealed, so every row in the span of time is opened. Each worker writes rows of
its own, which overlap. Rows are read by their last time, and an event is given out once no unread
row can hold a later one.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, or_, select

from app.audit import rows
from app.audit.events import Event
from app.audit.table import audit
from app.store.store import Store

_ROWS_AT_ONCE = 32


class Position(NamedTuple):
    """Where an event stands in the order of the whole log."""

    time: int
    row_id: bytes = b""
    place: int = 0


START, END = Position(0), Position(2**62)


class Step(NamedTuple):
    found: list[tuple[Position, Event]]
    rest: Position | None
    """All that is still to come is before this. None at the end."""
    examined: int


def steps(
    store: Store, is_wanted: Callable[[Position, Event], bool], since: int, before: Position
) -> Iterator[Step]:
    """Each step blocks for one short transaction, and holds only a few rows."""
    held: list[tuple[Position, Event]] = []
    last = None
    while True:
        chunk = store.catalogue.read_now(partial(_next_rows, since, before.time, last))
        examined = 0
        for row in chunk:
            events = rows.events_in(store.vault.ring, row)
            examined += len(events)
            for place, event in enumerate(events):
                at = Position(event.time, row.id, place)
                if since <= event.time and at < before and is_wanted(at, event):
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
