"""Finding names anywhere under a folder. Matches come in the order of their names.

The names are kept until the folder's revision changes. Then the sealed names are read anew, and
only those that the last search of that folder didn't see are opened.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Integer, bindparam, literal_column, select

from app.db.schema import nodes
from app.fs import name_index
from app.fs.collation import fold
from app.fs.item import PLACE, Item
from app.fs.name_index import NameIndex, NameIndexCache, name_key
from app.fs.paths import TreePath
from app.fs.rows import Rows, query
from app.fs.tree import Tree
from app.runtime.errors import InvalidRequestError
from app.runtime.text import normalize

_MOST_WORDS = 32
_FOLDERS_A_QUERY = 5000
_NAMES_A_STEP = 2000
"""Folding holds the GIL, so other threads get a turn after this many."""

# Selecting by rowid makes SQLite read the rows in the order of its pages, and so each page once.
_ROW = literal_column("rowid", Integer)
_IN_FOLDERS = nodes.c.parent_id.in_(bindparam("ids", expanding=True))
_CHILDREN = {
    "sqlite": query(_ROW.in_(select(_ROW).where(_IN_FOLDERS).correlate(None))),
    "postgresql": query(_IN_FOLDERS),
}


class Position(NamedTuple):
    name: str
    node_id: bytes


class Matches(NamedTuple):
    items: list[Item]
    end: Position | None
    """Where the next page begins, if there is one."""


def page(
    tree: Tree, kept: NameIndexCache, path: TreePath, text: str, after: Position | None, limit: int
) -> Matches:
    """An empty text matches every name."""
    words, top = _words(text), tree.folder(path)
    below = kept.get(("below", top.id))
    if below is None or below.revision != top.revision:
        rows_below = _rows_below(tree, top.id)
        below = name_index.load(tree.ring, rows_below, below or kept.get(top.id), top.revision)
        kept.keep(("below", top.id), below)

    def position(row: int) -> Position:
        return Position(below.names[row], below.id_at(row))

    start = 0
    if after is not None:
        start = bisect_right(range(len(below)), _key(after), key=lambda row: _key(position(row)))
    rows = list(islice(_matching(below, words, start), limit + 1))
    chosen = rows[:limit]
    found = below.rows_at(tree, chosen)
    tree.preload_places({row[PLACE][0] for row in found})
    items = [
        Item.from_row(row, name, tree.locate(row[PLACE][0]))
        for row, name in zip(found, below.names[chosen], strict=True)
    ]
    return Matches(items, position(chosen[-1]) if len(rows) > limit else None)


def _rows_below(tree: Tree, top: bytes) -> Rows:
    """What is in the trash has no parent, so this never reaches it."""
    parts, waiting = [], [top]
    while folders := waiting[:_FOLDERS_A_QUERY]:
        rows = Rows.read(
            tree.ring, tree.db.execute(_CHILDREN[tree.db.dialect.name], {"ids": folders}).one()
        )
        waiting = waiting[_FOLDERS_A_QUERY:] + rows.ids[rows.is_folder & rows.is_placed].tolist()
        parts.append(rows)
    return Rows.join(parts)


def _key(at: Position) -> tuple[tuple[bytes, str], bytes]:
    return name_key(at.name), at.node_id


def _words(text: str) -> list[str]:
    """The longest first, since it rules out the most names."""
    words = set(fold(normalize(text)).split()) or {text}
    if len(words) > _MOST_WORDS:
        raise InvalidRequestError(f"A search can have at most {_MOST_WORDS} words.")
    return sorted(words, key=len, reverse=True)


def _matching(below: NameIndex, words: list[str], start: int) -> Iterator[int]:
    longest, *others = words
    for first in range(start, len(below), _NAMES_A_STEP):
        folded = fold("\0".join(below.names[first : first + _NAMES_A_STEP]))
        if all(word in folded for word in words):
            for row, name in enumerate(folded.split("\0"), first):
                if longest in name and all(word in name for word in others):
                    yield row
