"""Lets the transactions of a group that add to one space share the writing of their rows.

Each leaves its edit open for the next. The catalogue finishes all open edits before any other kind
of transaction runs, and before it commits.
"""

from collections.abc import Callable, Hashable
from typing import Protocol, TypeVar, cast

from sqlalchemy import Connection

_OPEN = "open edits"


class Edit(Protocol):
    def finish(self) -> None: ...


AnyEdit = TypeVar("AnyEdit", bound=Edit)


def join(db: Connection, space_id: bytes, terms: Hashable, begin: Callable[[], AnyEdit]) -> AnyEdit:
    """The space's open edit if it was begun on the same terms, and otherwise a new one."""
    edits: dict[bytes, tuple[Hashable, Edit]] = db.info.setdefault(_OPEN, {})
    if space_id in edits:
        earlier, edit = edits[space_id]
        if earlier == terms:
            return cast("AnyEdit", edit)
        edits.pop(space_id)[1].finish()
    edits[space_id] = terms, (new := begin())
    return new


def finish(db: Connection) -> None:
    for _, edit in db.info.pop(_OPEN, {}).values():
        edit.finish()


def discard(db: Connection) -> None:
    db.info.pop(_OPEN, None)
