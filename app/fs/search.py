"""Finding names anywhere under a folder. Matches come in the order of their names.

Nothing records that something deep in a tree has changed, so each search reads the sealed names
anew. It opens only those that the last search of that folder didn't see.
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from sqlalchemy import Integer, bindparam, literal_column, select

from app.db.schema import nodes
from app.fs import name_index
from app.fs.name_index import NameIndex, NameIndexCache, name_key
from app.fs.paths import TreePath
from app.fs.rows import Rows, query
from app.fs.tree import Node, Tree

_FOLDERS_A_QUERY = 5000
_NAMES_A_STEP = 2000
"""Folding holds the GIL, so other threads get a turn after this many."""

_Places = dict[bytes | None, tuple[bytes | None, str]]
"""Each node's parent and name."""

_PARENTS = select(nodes.c.id, nodes.c.parent_id).where(
    nodes.c.id.in_(bindparam("ids", expanding=True))
)
# The detour has SQLite read the rows in the order of its pages, and so each page once.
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
    items: list[tuple[TreePath, Node]]
    end: Position | None
    """Where the next page begins, if there is one."""


def page(
    tree: Tree, kept: NameIndexCache, path: TreePath, text: str, after: Position | None, limit: int
) -> Matches:
    top = tree.folder(path).id
    below = name_index.load(
        tree.ring, _rows_below(tree, top), kept.get(("below", top)) or kept.get(top)
    )
    kept.keep(("below", top), below)

    def position(row: int) -> Position:
        return Position(below.names[row], below.id_at(row))

    start = 0
    if after is not None:
        start = bisect_right(range(len(below)), _key(after), key=lambda row: _key(position(row)))
    rows = list(islice(_matching(below, text, start), limit + 1))
    chosen = rows[:limit]
    found = below.nodes_at(tree, chosen)
    places = _places(tree, below, top, found) | {
        node.id: (node.parent_id, below.names[row]) for row, node in zip(chosen, found, strict=True)
    }
    items = [((*path, *_names_down_to(node.id, places)), node) for node in found]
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


def _key(at: Position) -> tuple[tuple[str, str], bytes]:
    return name_key(at.name), at.node_id


def _fold(text: str) -> str:
    """Folding the case can take a letter apart, so it is composed again."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFC", text).casefold())


def _matching(below: NameIndex, text: str, start: int) -> Iterator[int]:
    wanted = _fold(text)
    for first in range(start, len(below), _NAMES_A_STEP):
        folded = _fold("\0".join(below.names[first : first + _NAMES_A_STEP]))
        if wanted in folded:
            yield from (row for row, name in enumerate(folded.split("\0"), first) if wanted in name)


def _places(tree: Tree, below: NameIndex, top: bytes, found: list[Node]) -> _Places:
    """The folders between `top` and the nodes, with one query for each level."""
    rows = np.flatnonzero(below.is_folder)
    names = dict(zip(below.ids[rows].tolist(), below.names[rows], strict=True))
    places: _Places = {}
    level = {node.parent_id for node in found}
    while level := {key for key in level if key != top and key not in places}:
        parents = tree.db.execute(_PARENTS, {"ids": list(level)}).all()
        places |= {key: (parent_id, names[key]) for key, parent_id in parents}
        level = {parent_id for _, parent_id in parents}
    return places


def _names_down_to(node_id: bytes | None, places: _Places) -> list[str]:
    names = []
    while node_id in places:
        node_id, name = places[node_id]
        names.append(name)
    return names[::-1]
