"""Walks all that is under a folder, holding only a page of each folder on the current branch.

Each page is a transaction of its own, so the walk is no snapshot. It goes by ids, which is why a
rename on the way neither hides an item nor brings it twice. An item that is moved to where the walk
has already been is fetched at the end.
"""

import struct
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from sqlalchemy import select

from app.db import versions
from app.db.schema import nodes
from app.fs.context import Context
from app.fs.item import PLACE, Item
from app.fs.paths import TreePath
from app.fs.renaming import tagged
from app.fs.tree import Tree
from app.runtime.errors import NotFoundError

_IDS_AT_ONCE = 20_000
"""The database goes through the whole folder to find the next ids, so they come in larger lots."""
_PAGE = 500
_GIVEN = struct.Struct("16sq")
_LONGEST_NAME = 255

Rename = Callable[[Tree, Item], str]


class Entry(NamedTuple):
    path: TreePath
    item: Item


@dataclass(slots=True)
class _Folder:
    item: Item
    path: TreePath
    ids: list[bytes] = field(default_factory=list)
    """Not yet read, the highest first."""
    more_after: bytes | None = b""
    page: deque[Entry] = field(default_factory=deque)


async def walk(
    context: Context,
    folder: Item,
    only: Sequence[bytes] | None,
    rename: Rename,
    as_of: int | None = None,
) -> AsyncGenerator[Entry, None]:
    """Yield the folder's children, or `only` those, each folder ahead of what it holds.

    Paths are relative to the folder, and made of the names that `rename` gives. With `as_of`, a
    file that is newer comes in the version that it then had, or not at all.
    """
    top = _Folder(folder, ()) if only is None else _Folder(folder, (), list(only), None)
    with closing(_Reader(folder, only, rename, as_of)) as reader:
        branch = [top]
        while branch:
            current = branch[-1]
            if current.page:
                entry = current.page.popleft()
                yield entry
                if entry.item.is_folder:
                    branch.append(_Folder(entry.item, entry.path))
            elif current.ids or current.more_after is not None:
                await context.read_long(partial(reader.turn_page, current))
            else:
                if current is top:
                    await context.read_long(partial(reader.add_moved, top))
                if not current.page:
                    branch.pop()


class _Reader:
    """Reads pages. It spools each given item's id and path hash, for `add_moved`."""

    def __init__(
        self, top: Item, only: Sequence[bytes] | None, rename: Rename, as_of: int | None
    ) -> None:
        self._top = top
        self._only = only
        self._rename = rename
        self._as_of = as_of
        self._given = SpooledTemporaryFile(max_size=1 << 20)  # noqa: SIM115

    def close(self) -> None:
        self._given.close()

    def turn_page(self, folder: _Folder, tree: Tree) -> None:
        folder_id = folder.item.id
        self._require_top(tree)
        if (found := tree.locate(folder_id)) is None or not found.is_within(self._top):
            folder.ids, folder.more_after = [], None  # It has been moved out, or deleted.
            return
        if not folder.ids:
            later = (nodes.c.parent_id == folder_id) & (nodes.c.id > folder.more_after)
            query = select(nodes.c.id).where(later).order_by(nodes.c.id).limit(_IDS_AT_ONCE)
            folder.ids = list(tree.db.scalars(query))[::-1]
            folder.more_after = folder.ids[0] if len(folder.ids) == _IDS_AT_ONCE else None
        rows = tree.named_rows(nodes.c.id.in_(folder.ids[-_PAGE:]))
        del folder.ids[-_PAGE:]
        items = [
            Item.from_row(row, name, found) for name, row in rows if row[PLACE][0] == folder_id
        ]
        page = [Entry((*folder.path, self._rename(tree, item)), item) for item in items]
        self._give(tree, folder, sorted(page, key=lambda entry: entry.path[-1]))

    def add_moved(self, top: _Folder, tree: Tree) -> None:
        """Put on the top folder's page what has been moved, and not given, at its present path."""
        since = self._top.revision
        if tree.reread(self._require_top(tree)).revision == since:
            return
        columns = nodes.c["id", "moved_at"]
        first = select(*columns).where(nodes.c.parent_id == self._top.id)
        if self._only is not None:
            first = first.where(nodes.c.id.in_(self._only))
        start = first.cte(recursive=True)
        below = start.union(select(*columns).where(nodes.c.parent_id == start.c.id))
        missed = set(tree.db.scalars(select(below.c.id).where(below.c.moved_at > since)))
        if missed:
            missed.difference_update(node_id for node_id, _ in self._read_given())
        entries = [self._entry(tree, item) for each in missed if (item := tree.locate(each))]
        # An item inside a missed folder is left out here, since the walk will enter that folder.
        paths = {entry.path for entry in entries}
        outermost = [
            each
            for each in entries
            if paths.isdisjoint(each.path[:depth] for depth in range(len(each.path)))
        ]
        taken = set(map(hash, paths)).intersection(path for _, path in self._read_given())
        self._give(tree, top, [_set_apart(e) if hash(e.path) in taken else e for e in outermost])

    def _require_top(self, tree: Tree) -> Item:
        if (top := tree.locate(self._top.id)) is None:
            raise NotFoundError("The folder was deleted or moved away while it was being read.")
        return top

    def _entry(self, tree: Tree, item: Item) -> Entry:
        below = takewhile(lambda each: each.id != self._top.id, item.lineage())
        return Entry(tuple(reversed([self._rename(tree, each) for each in below])), item)

    def _give(self, tree: Tree, folder: _Folder, entries: list[Entry]) -> None:
        self._given.write(b"".join(_GIVEN.pack(each.item.id, hash(each.path)) for each in entries))
        as_of = self._as_of
        folder.page.extend(entries if as_of is None else _as_they_were(tree, entries, as_of))

    def _read_given(self) -> Iterator[tuple[bytes, int]]:
        self._given.seek(0)
        while block := self._given.read(_GIVEN.size * 10_000):
            yield from _GIVEN.iter_unpack(block)


def _as_they_were(tree: Tree, entries: list[Entry], moment: int) -> Iterator[Entry]:
    for path, item in entries:
        if item.version is None or item.version.created_at <= moment:
            yield Entry(path, item)
        elif then := versions.current_at(tree.db, item.id, moment):
            yield Entry(path, item.in_version(then))


def _set_apart(entry: Entry) -> Entry:
    """Give it a name that differs from that of the item which had its path."""
    name = tagged(entry.path[-1], f"~{entry.item.id.hex()}", _LONGEST_NAME)
    return Entry((*entry.path[:-1], name), entry.item)
