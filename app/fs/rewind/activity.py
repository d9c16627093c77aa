"""What has happened in a folder, the latest first, in bursts from which to pick a moment."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import func, select

from app.db.schema import accounts, changes, former_accounts
from app.fs import change_log
from app.fs.change_log import Change, Kind, Opened
from app.fs.item import Item
from app.fs.rewind.plan import earliest
from app.fs.tree import Tree
from app.runtime.clock import SECOND
from app.runtime.errors import CursorExpiredError

_PAUSE = 10 * SECOND
"""A longer one ends a burst."""
_BURSTS = 50
_EXAMPLES = 3
_CHANGES_READ = 100_000
"""For one page. A burst that is longer goes on in the next."""


@dataclass(slots=True)
class Burst:
    """Changes by one author, with no long pause between them."""

    began_at: int
    ended_at: int
    author_id: bytes | None
    is_rewind: bool
    author: str | None = None
    """None for a drop link."""
    counts: Counter[Kind] = field(default_factory=Counter)
    first: deque[Change] = field(default_factory=lambda: deque(maxlen=_EXAMPLES))


class Page(NamedTuple):
    bursts: list[Burst]
    before: int | None
    """Where the next page begins, if there is more."""
    earliest: int


class _Subject:
    """A folder, and ahead of its making, those that had its path. It reads the log backwards."""

    def __init__(self, root: Item, folder: Item, *, is_continued: bool) -> None:
        self._root_id, self._path = root.id.hex(), folder.path
        self._id = folder.id.hex()
        self._lineage = {each.id.hex() for each in folder.lineage()}
        self._is_before_its_making = is_continued  # An earlier page may have passed it.

    def changes_in(self, row: Opened) -> list[Change]:
        for entry in row.entries:
            if entry.kind == "created" and (made := row.places[entry.place].id) in self._lineage:
                if entry.other_space is not None:
                    raise change_log.expired()
                self._is_before_its_making |= made == self._id
        depths = self._on_the_way(row) if self._is_before_its_making else {}
        ids = {row.places[index].id for index, depth in depths.items() if depth == len(self._path)}
        found = [
            change
            for each in sorted({self._id, *ids})
            for change in change_log.under(row, Item(bytes.fromhex(each), "", None))
        ]
        for entry in row.entries:
            if entry.kind == "deleted" and entry.etag is None and depths.get(entry.place):
                state = None, entry.size, entry.modified_at
                item_id = bytes.fromhex(row.places[entry.place].id)
                found.append(Change("deleted", (), None, item_id, *state, row.made_at))
        return found

    def _on_the_way(self, row: Opened) -> dict[int, int]:
        """The depth of each place that lies on the folder's path."""
        depths: dict[int, int] = {}
        for index, (parent, node_id, name) in enumerate(row.places):
            if node_id == self._root_id:
                depths[index] = 0
            elif parent in depths and self._path[depths[parent] :][:1] == (name,):
                depths[index] = depths[parent] + 1
        return depths


def page(tree: Tree, folder: Item, before: int | None) -> Page:
    bursts, start, read, end = list[Burst](), earliest(tree), 0, None
    latest = select(func.min(changes.c.made_at)).where(
        changes.c.space_id == tree.space_id, changes.c.made_at >= folder.revision
    )
    subject = _Subject(tree.root, folder, is_continued=before is not None)
    before = before or (tree.db.scalar(latest) or start) + 1
    for row in change_log.rows_between(tree, start, before):
        try:
            opened = change_log.open_row(tree.ring, row)
            found = subject.changes_in(opened)
        except CursorExpiredError:
            start = row.made_at
            break
        read += len(opened.entries)
        if not found:
            continue
        last = bursts[-1] if bursts else None
        goes_on = last is not None and (
            (last.author_id, last.is_rewind) == (opened.author_id, opened.is_rewind)
            and last.began_at - row.made_at <= _PAUSE
        )
        if last is not None and (read > _CHANGES_READ or (not goes_on and len(bursts) == _BURSTS)):
            end = last.began_at  # No other time may be shown: it would tell of changes elsewhere.
            break
        if not goes_on:
            bursts.append(Burst(row.made_at, row.made_at, opened.author_id, opened.is_rewind))
        bursts[-1].began_at = row.made_at
        bursts[-1].counts.update(change.kind for change in found)
        bursts[-1].first.extendleft(reversed(found[:_EXAMPLES]))
    _name_authors(tree, bursts)
    return Page(bursts, end, start)


def _name_authors(tree: Tree, bursts: list[Burst]) -> None:
    ids, names = {burst.author_id for burst in bursts}, dict[bytes | None, str]()
    for table in (former_accounts, accounts):
        found = tree.db.execute(select(table.c.id, table.c.name).where(table.c.id.in_(ids)))
        names.update((row.id, row.name) for row in found)
    for burst in bursts:
        burst.author = names.get(burst.author_id)
