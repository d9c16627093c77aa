"""Pages of a folder, in any order.

A folder's index of names is kept until the folder changes, so a further page costs one query. A
page begins after a position in the order, not after a count of items, so changes don't shift it.
"""

from bisect import bisect_left, bisect_right
from typing import Literal, NamedTuple

import numpy as np
from sqlalchemy import bindparam

from app.db.schema import nodes
from app.fs import name_index
from app.fs.item import Item
from app.fs.name_index import NameIndex, NameIndexCache, name_key
from app.fs.paths import TreePath
from app.fs.rows import Numbers, Rows, query
from app.fs.tree import Tree

Sort = Literal["name", "size", "modified"]

_CHILDREN = {
    with_sizes: query(nodes.c.parent_id == bindparam("folder"), with_sizes=with_sizes)
    for with_sizes in (False, True)
}


class Position(NamedTuple):
    name: str
    is_folder: bool = False
    value: int = 0
    """The size or the time, where the order is by one."""


class Order(NamedTuple):
    """Names settle ties. A descending order is the ascending one read from its end."""

    sort: Sort = "name"
    descending: bool = False
    folders_first: bool = False

    def key(self, at: Position) -> tuple[bool, int, tuple[bytes, str]]:
        behind = self.folders_first and at.is_folder == self.descending
        return behind, at.value, name_key(at.name)


BY_NAME = Order()


class Page(NamedTuple):
    items: list[Item]
    end: Position | None
    """Where the next page begins, if there is one."""
    folder: Item


def page(
    tree: Tree,
    kept: NameIndexCache,
    path: TreePath,
    order: Order,
    after: Position | None,
    limit: int,
) -> Page:
    folder = tree.folder(path)
    index = children(tree, kept, folder, with_sizes=order.sort == "size")
    values = {"name": None, "size": index.sizes, "modified": index.modified}[order.sort]

    def position(row: int) -> Position:
        value = 0 if values is None else int(values[row])
        return Position(index.names[row], bool(index.is_folder[row]), value)

    rows = _ascending(index, values, order)
    if after is not None:
        find = bisect_left if order.descending else bisect_right
        cut = find(rows, order.key(after), key=lambda row: order.key(position(row)))
        rows = rows[:cut] if order.descending else rows[cut:]
    chosen = (rows[::-1] if order.descending else rows)[:limit].tolist()
    found = zip(index.rows_at(tree, chosen), index.names[chosen], strict=True)
    items = [Item.from_row(row, name, folder) for row, name in found]
    return Page(items, position(chosen[-1]) if len(rows) > limit else None, folder)


def children(tree: Tree, kept: NameIndexCache, folder: Item, *, with_sizes: bool) -> NameIndex:
    folder_id, revision = folder.id, folder.revision
    index = kept.get(folder_id)
    if index is None or index.revision != revision or (with_sizes and index.sizes is None):
        rows = Rows.read(
            tree.ring, tree.db.execute(_CHILDREN[with_sizes], {"folder": folder_id}).one()
        )
        index = name_index.load(tree.ring, rows, index, revision)
        kept.keep(folder_id, index)
    return index


def _ascending(index: NameIndex, values: Numbers | None, order: Order) -> Numbers:
    """The rows as `Order.key` sorts them. They begin in the order of the names."""
    same = order._replace(descending=order.descending and order.folders_first)
    if same not in index.orders:
        rows = np.arange(len(index)) if values is None else values.argsort(kind="stable")
        if order.folders_first:
            behind = index.is_folder[rows] == order.descending
            rows = np.concatenate([rows[~behind], rows[behind]])
        index.orders[same] = rows
    return index.orders[same]
