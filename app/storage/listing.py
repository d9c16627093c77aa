"""Folders in the order of their names.

The database can't sort sealed names, so a folder's names are opened and sorted here, and kept in
memory until the folder changes. A further page then costs one query.
"""

import threading
from bisect import bisect_right
from collections import OrderedDict
from typing import NamedTuple

from sqlalchemy import select

from app.storage import names
from app.storage.paths import TreePath
from app.storage.schema import nodes
from app.storage.tree import NODES, Node, Tree

_MOST_KEPT_NAMES = 200_000
_MOST_KEPT_FOLDERS = 256

_Name = tuple[str, bytes]


class Page(NamedTuple):
    items: list[tuple[str, Node]]
    more: bool


class Listings:
    def __init__(self) -> None:
        self._kept: OrderedDict[bytes, tuple[int, list[_Name]]] = OrderedDict()
        self._lock = threading.Lock()

    def page(self, tree: Tree, path: TreePath, after: str | None, limit: int) -> Page:
        ordered = self._sorted_names(tree, tree.folder(path).id)
        start = 0 if after is None else bisect_right(ordered, _order((after, b"")), key=_order)
        chosen = ordered[start : start + limit]
        rows = tree.db.execute(NODES.where(nodes.c.id.in_([node_id for _, node_id in chosen])))
        found = {row.id: Node.from_row(row) for row in rows}
        return Page([(name, found[key]) for name, key in chosen], start + limit < len(ordered))

    def _sorted_names(self, tree: Tree, folder_id: bytes) -> list[_Name]:
        revision = tree.db.execute(
            select(nodes.c.revision).where(nodes.c.id == folder_id)
        ).scalar_one()
        with self._lock:
            kept = self._kept.get(folder_id)
            if kept is not None and kept[0] == revision:
                self._kept.move_to_end(folder_id)
                return kept[1]
        query = select(nodes.c.id, nodes.c.sealed_name).where(nodes.c.parent_id == folder_id)
        ordered = [
            (names.unseal(tree.ring, "name", node_id, sealed), node_id)
            for node_id, sealed in tree.db.execute(query)
        ]
        ordered.sort(key=_order)
        self._keep(folder_id, revision, ordered)
        return ordered

    def _keep(self, folder_id: bytes, revision: int, ordered: list[_Name]) -> None:
        with self._lock:
            self._kept[folder_id] = (revision, ordered)
            self._kept.move_to_end(folder_id)
            total = sum(len(kept) for _, kept in self._kept.values())
            while len(self._kept) > 1 and (
                total > _MOST_KEPT_NAMES or len(self._kept) > _MOST_KEPT_FOLDERS
            ):
                _, (_, dropped) = self._kept.popitem(last=False)
                total -= len(dropped)


def _order(entry: _Name) -> tuple[str, str]:
    return entry[0].casefold(), entry[0]
