"""The names in a folder in S3's order, for a folder of any size, in bounded memory.

An *entry* is a name as S3 spells it, a slash if it is a folder's, a zero, and the node's id in hex.
Entries sort as their keys do, since UTF-8 sorts as its code points do. They are kept in sealed
blocks, which spill to a temporary file. Only each block's first entry stays in memory.

Sorting a million names takes seconds, so an index outlives changes to its folder. The change log
says what has come since. What has gone is noticed when its row is read.
"""

import heapq
import threading
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import Any

from sqlalchemy import ColumnElement, Integer, Row, func, literal_column, select

from app.db import names
from app.db.schema import nodes
from app.db.statements import on_driver
from app.fs import change_log, object_keys, rows
from app.fs.item import Item
from app.fs.rows import Rows
from app.fs.tree import Tree
from app.vault.envelope import Envelopes

_BLOCK = 500
_RUN = 25_000
"""So many names are opened and sorted at a time."""
_MOST_ADDED = 20_000
_SPILLS_AT = 256 << 10
_MOST_KEPT = 64
_ROWID = literal_column("rowid", Integer)


def entry_of(spelling: str, is_folder: bool, node_id: bytes) -> str:
    return f"{spelling}{'/' * is_folder}\0{node_id.hex()}"


class _Sorted:
    def __init__(self, envelopes: Envelopes, entries: Iterable[str]) -> None:
        self.count = 0
        self._envelopes = envelopes
        self._file = SpooledTemporaryFile(max_size=_SPILLS_AT)  # noqa: SIM115
        self._lock = threading.Lock()
        self._firsts: list[str] = []
        self._offsets = [0]
        self._last_read = -1, list[str]()
        rest = iter(entries)
        while block := list(islice(rest, _BLOCK)):
            sealed = envelopes.seal("index", b"", "\n".join(block).encode())
            self._offsets.append(self._offsets[-1] + self._file.write(sealed))
            self._firsts.append(block[0])
            self.count += len(block)

    def __del__(self) -> None:
        self._file.close()  # A listing may still be reading an index that the cache has dropped.

    def since(self, start: str) -> Iterator[str]:
        for number in range(max(bisect_right(self._firsts, start) - 1, 0), len(self._firsts)):
            block = self._block(number)
            yield from islice(block, bisect_left(block, start), None)

    def _block(self, number: int) -> list[str]:
        with self._lock:
            if self._last_read[0] != number:
                start, end = self._offsets[number : number + 2]
                self._file.seek(start)
                text = self._envelopes.open("index", b"", self._file.read(end - start))
                self._last_read = number, text.decode().split("\n")
            return self._last_read[1]


@dataclass(frozen=True, slots=True)
class KeyIndex:
    clock: int
    """It has every name that the folder had at this time of its space's."""
    placed_at: int
    """When the folder, or one above it, was last moved. The log may be another space's since."""
    base: _Sorted
    added: tuple[str, ...] = ()

    def since(self, start: str) -> Iterator[str]:
        """The entries from `start` on. Some may be out of date."""
        if not self.added:
            return self.base.since(start)
        later = range(bisect_left(self.added, start), len(self.added))
        return _distinct(heapq.merge(self.base.since(start), map(self.added.__getitem__, later)))


class KeyIndexCache:
    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[bytes, bytes], KeyIndex] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, tree: Tree, folder: Item, clock: int, *, anew: bool = False) -> KeyIndex:
        key, placed_at = (tree.space_id, folder.id), max(each.moved_at for each in folder.lineage())
        with self._lock:
            index = None if anew else self._kept.get(key)
        if index is not None and index.placed_at != placed_at:
            index = None
        if index is not None and index.clock < folder.revision:
            index = _caught_up(tree, folder, index, clock)
        index = index or KeyIndex(clock, placed_at, _sort(tree, folder))
        with self._lock:
            self._kept[key] = index
            self._kept.move_to_end(key)
            if len(self._kept) > _MOST_KEPT:  # Small ones go first, since they are quickly made.
                older = islice(self._kept, _MOST_KEPT // 2)
                del self._kept[min(older, key=lambda each: self._kept[each].base.count > _RUN)]
        return index


def _caught_up(tree: Tree, folder: Item, index: KeyIndex, clock: int) -> KeyIndex | None:
    """None where sorting the folder again is the quicker way."""
    most = min(index.base.count // 4, _MOST_ADDED - len(index.added))
    if (ids := change_log.arrivals(tree, folder.id, index.clock, most)) is None:
        return None
    here = (nodes.c.parent_id == folder.id) & nodes.c.id.in_(ids)
    added = _entries(tree, _read(tree, here), here) if ids else []
    return replace(index, clock=clock, added=tuple(sorted({*index.added, *added})))


def _sort(tree: Tree, folder: Item) -> _Sorted:
    envelopes, runs = tree.ring.envelopes, _runs(tree, folder)
    first = sorted(next(runs, []))
    if len(first) < _RUN:
        return _Sorted(envelopes, chain(first, *runs))
    spilled = [_Sorted(envelopes, sorted(run)) for run in chain([first], runs)]
    del first
    return _Sorted(envelopes, heapq.merge(*(each.since("") for each in spilled)))


def _runs(tree: Tree, folder: Item) -> Iterator[list[str]]:
    """The folder's entries, in no order. All runs but the last are full."""
    inside = nodes.c.parent_id == folder.id
    if tree.db.dialect.name == "sqlite":  # Its index of parents is in the order of the rowids.
        last = -(2**63)
        while True:
            some = select(_ROWID).select_from(nodes).where(inside, last < _ROWID).order_by(_ROWID)
            which = _ROWID.in_(some.limit(_RUN).correlate(None))
            row = _read(tree, which, func.max(_ROWID))
            yield (run := _entries(tree, row, which))
            if len(run) < _RUN:
                return
            last = row[-1]
    query = f"SELECT id FROM nodes WHERE parent_id = '\\x{folder.id.hex()}'::bytea"
    on_driver(tree.db, f"DECLARE children CURSOR FOR {query}")
    while ids := [row[0] for row in on_driver(tree.db, f"FETCH {_RUN} FROM children")]:
        yield _entries(tree, _read(tree, nodes.c.id.in_(ids)), nodes.c.id.in_(ids))
    on_driver(tree.db, "CLOSE children")


def _read(tree: Tree, which: ColumnElement[bool], *more: Any) -> Row[*tuple[Any, ...]]:
    query = rows.query(which).add_columns(func.count(nodes.c.sealed_spelling), *more)
    return tree.db.execute(query).one()


def _entries(tree: Tree, row: Row[*tuple[Any, ...]], which: ColumnElement[bool]) -> list[str]:
    found = Rows.read(tree.ring, row)
    ids, opened = found.ids.tolist(), names.unseal_many(tree.ring, found.packed())
    if row[rows.COLUMNS]:
        query = select(*nodes.c["id", "sealed_spelling"]).where(
            nodes.c.sealed_spelling.is_not(None)
        )
        sealed = {each.id: each.sealed_spelling for each in tree.db.execute(query.where(which))}
        opened = [
            object_keys.spelling_of(tree.ring, node_id, name, sealed.get(node_id))
            for node_id, name in zip(ids, opened, strict=True)
        ]
    return list(map(entry_of, opened, found.is_folder.tolist(), ids))


def _distinct(entries: Iterable[str]) -> Iterator[str]:
    last = None
    for entry in entries:
        if entry != last:
            yield (last := entry)
