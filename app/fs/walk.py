"""Walks all that is under a folder, holding only a page of each folder on the current branch.

Each page is a transaction of its own, so the walk is no snapshot. It goes by ids, which is why a
rename on the way neither hides an item nor brings it twice. An item that is moved to where the walk
has already been is fetched at the end.
"""

import struct
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from app.db import names, placement
from app.db.schema import nodes
from app.fs import versions
from app.fs.paths import TreePath
from app.fs.renaming import tagged
from app.fs.tree import NODES, Node, Tree
from app.runtime.clock import SECOND, now
from app.store.store import Store

_IDS_AT_ONCE = 20_000
"""The database goes through the whole folder to find the next ids, so they come in larger lots."""
_PAGE = 500
_NAMED = NODES.add_columns(*nodes.c["sealed_name", "name_hash", "place_mac"])
_CLOCKS_APART = 600 * SECOND
"""A move may be timed by another server."""
_GIVEN = struct.Struct("16sq")
_LONGEST_NAME = 255

Rename = Callable[[Tree, Node, str], str]
Guard = Callable[[Connection], object]
"""Raises once the right to read has ended."""


class Entry(NamedTuple):
    path: TreePath
    node: Node


@dataclass(slots=True)
class _Folder:
    id: bytes
    path: TreePath
    ids: list[bytes] = field(default_factory=list)
    """Not yet read, the highest first."""
    more_after: bytes | None = b""
    page: deque[Entry] = field(default_factory=deque)


async def walk(
    store: Store,
    space_id: bytes,
    folder_id: bytes,
    only: Sequence[bytes] | None,
    rename: Rename,
    guard: Guard,
    as_of: int | None = None,
) -> AsyncGenerator[Entry, None]:
    """Yield the folder's children, or `only` those, each folder ahead of what it holds.

    Paths are relative to the folder, and made of the names that `rename` gives. With `as_of`, a
    file that is newer comes in the version that it then had, or not at all.
    """

    def step(work: Callable[[Tree], None], db: Connection) -> None:
        guard(db)
        work(Tree(db, store.vault.ring, space_id))

    async def read(work: Callable[[Tree], None]) -> None:
        await store.on_thread(store.catalogue.read_now, partial(step, work))

    top = _Folder(folder_id, ()) if only is None else _Folder(folder_id, (), list(only), None)
    with closing(_Reader(folder_id, only, rename, as_of)) as reader:
        branch = [top]
        while branch:
            folder = branch[-1]
            if folder.page:
                entry = folder.page.popleft()
                yield entry
                if entry.node.version is None:
                    branch.append(_Folder(entry.node.id, entry.path))
            elif folder.ids or folder.more_after is not None:
                await read(partial(reader.turn_page, folder))
            else:
                if folder is top:
                    await read(partial(reader.add_moved, top))
                if not folder.page:
                    branch.pop()


class _Reader:
    """Notes the id of each item that it gives, and a hash of its path. Many wait on disk."""

    def __init__(
        self, top_id: bytes, only: Sequence[bytes] | None, rename: Rename, as_of: int | None
    ) -> None:
        self._top_id = top_id
        self._only = only
        self._rename = rename
        self._as_of = as_of
        self._since = now() - _CLOCKS_APART
        self._given = SpooledTemporaryFile(max_size=1 << 20)  # noqa: SIM115

    def close(self) -> None:
        self._given.close()

    def turn_page(self, folder: _Folder, tree: Tree) -> None:
        if Tree(tree.db, tree.ring, self._top_id).path_of(folder.id) is None:
            folder.ids, folder.more_after = [], None  # It has been moved out, or deleted.
            return
        if not folder.ids:
            later = (nodes.c.parent_id == folder.id) & (nodes.c.id > folder.more_after)
            query = select(nodes.c.id).where(later).order_by(nodes.c.id).limit(_IDS_AT_ONCE)
            folder.ids = list(tree.db.scalars(query))[::-1]
            folder.more_after = folder.ids[0] if len(folder.ids) == _IDS_AT_ONCE else None
        chosen = nodes.c.id.in_(folder.ids[-_PAGE:])
        del folder.ids[-_PAGE:]
        page = [
            Entry((*folder.path, name), node)
            for name, node in self._named(tree, chosen)
            if node.parent_id == folder.id
        ]
        self._give(tree, folder, sorted(page, key=lambda entry: entry.path[-1]))

    def add_moved(self, top: _Folder, tree: Tree) -> None:
        """Put on the top folder's page what has been moved, and not given, at its present path."""
        columns = nodes.c["id", "moved_at"]
        first = select(*columns).where(nodes.c.parent_id == self._top_id)
        if self._only is not None:
            first = first.where(nodes.c.id.in_(self._only))
        start = first.cte(recursive=True)
        below = start.union(select(*columns).where(nodes.c.parent_id == start.c.id))
        missed = set(tree.db.scalars(select(below.c.id).where(below.c.moved_at >= self._since)))
        if missed:
            missed.difference_update(node_id for node_id, _ in self._read_given())
        if not missed:
            return
        entries = [self._entry(tree, node_id) for node_id in missed]
        # What lies in another of them comes with that.
        paths = {entry.path for entry in entries}
        outermost = [
            each
            for each in entries
            if paths.isdisjoint(each.path[:depth] for depth in range(len(each.path)))
        ]
        taken = set(map(hash, paths)).intersection(path for _, path in self._read_given())
        self._give(tree, top, [_set_apart(e) if hash(e.path) in taken else e for e in outermost])

    def _entry(self, tree: Tree, node_id: bytes | None) -> Entry:
        chain: list[tuple[str, Node]] = []
        while node_id != self._top_id:
            chain += self._named(tree, nodes.c.id == node_id)
            node_id = chain[-1][1].parent_id
        return Entry(tuple(name for name, _ in reversed(chain)), chain[0][1])

    def _named(self, tree: Tree, which: ColumnElement[bool]) -> Iterator[tuple[str, Node]]:
        for row in tree.db.execute(_NAMED.where(which, nodes.c.parent_id.is_not(None))).all():
            if row.place_mac != placement.mac_of(tree.ring, row.id, row.parent_id, row.name_hash):
                raise placement.MisplacedError(row.id)
            node, name = (
                Node.from_row(row),
                names.unseal(tree.ring, "name", row.id, row.sealed_name),
            )
            yield self._rename(tree, node, name), node

    def _give(self, tree: Tree, folder: _Folder, entries: list[Entry]) -> None:
        self._given.write(b"".join(_GIVEN.pack(each.node.id, hash(each.path)) for each in entries))
        as_of = self._as_of
        folder.page.extend(entries if as_of is None else _as_they_were(tree, entries, as_of))

    def _read_given(self) -> Iterator[tuple[bytes, int]]:
        self._given.seek(0)
        while block := self._given.read(_GIVEN.size * 10_000):
            yield from _GIVEN.iter_unpack(block)


def _as_they_were(tree: Tree, entries: list[Entry], moment: int) -> Iterator[Entry]:
    for path, node in entries:
        if node.version is None or node.version.created_at <= moment:
            yield Entry(path, node)
        elif then := versions.current_at(tree.db, node.id, moment):
            yield Entry(path, replace(node, version=then, modified_at=then.shown_time))


def _set_apart(entry: Entry) -> Entry:
    """From the item that had its path."""
    name = tagged(entry.path[-1], f"~{entry.node.id.hex()}", _LONGEST_NAME)
    return Entry((*entry.path[:-1], name), entry.node)
