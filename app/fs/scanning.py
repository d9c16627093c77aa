"""Reads all of one folder, a page at a time, for a protocol that can't ask for the next page.

The names are those of one moment, so an item that is renamed meanwhile is neither lost nor given
twice. A sync client would take a missing item for a deleted one.
"""

from collections.abc import AsyncGenerator, Sequence
from enum import Flag, auto
from functools import partial
from typing import Any

from sqlalchemy import bindparam, exists

from app.access.rights import Right
from app.db import schema
from app.db.schema import nodes
from app.db.statements import Statement
from app.fs import item_checksums, linked_items, listing, properties
from app.fs.context import Context
from app.fs.item import ITEMS, PLACE, Item
from app.fs.lock_records import LockTable
from app.fs.name_index import NameIndex, NameIndexCache
from app.fs.tree import Tree
from app.runtime.errors import NotFoundError

_PAGE = 500
_ROWS = ITEMS.add_columns(exists().where(schema.properties.c.node_id == nodes.c.id))
"""The last column says whether the item has properties, which few have."""
_SLOTS = [f"id{number}" for number in range(_PAGE)]
_FULL_PAGE = Statement(_ROWS.where(nodes.c.id.in_([bindparam(name) for name in _SLOTS])))


class Detail(Flag):
    """What to fill in of each item. Each costs time."""

    CHECKSUMS = auto()
    LOCKS = auto()
    PROPERTIES = auto()
    SHARING = auto()


def fill(context: Context, tree: Tree, items: list[Item], details: Detail) -> None:
    if Detail.CHECKSUMS in details:
        item_checksums.unseal(context, items)
    if Detail.LOCKS in details:
        LockTable(tree, tree.read_space()).show(items)
    if Detail.SHARING in details and Right.SHARE in tree.rights:
        linked_items.mark(tree, items)
    if Detail.PROPERTIES in details:
        found = properties.of_items(tree.db, tree.ring, [item.id for item in items])
        for item in items:
            if own := found.get(item.id):
                own.pop(properties.OF_S3, None)
            item.properties = own


def _rows(tree: Tree, ids: list[bytes]) -> Sequence[Sequence[Any]]:
    if len(ids) == _PAGE:
        return _FULL_PAGE.all(tree.db, **dict(zip(_SLOTS, ids, strict=True)))
    return tree.db.execute(_ROWS.where(nodes.c.id.in_(ids))).all()


async def pages(
    context: Context, kept: NameIndexCache, folder: Item, details: Detail
) -> AsyncGenerator[list[Item], None]:
    """Yield at least one page. Raises if the folder has left the mount."""

    def held(tree: Tree) -> Item:
        if (found := tree.locate(folder.id)) is None:
            raise NotFoundError("The folder was deleted or moved away while it was being read.")
        return found

    def read(index: NameIndex, start: int, tree: Tree) -> list[Item]:
        parent, some = held(tree), slice(start, start + _PAGE)
        ids = index.ids[some].tolist()
        found = _rows(tree, ids)
        rows, bare = {row[0]: row[:-1] for row in found}, {row[0] for row in found if not row[-1]}
        items = []
        for node_id, name in zip(ids, index.names[some], strict=True):
            if (row := rows.get(node_id)) and row[PLACE][0] == folder.id:
                items.append(Item.from_row(row, name, parent))
            elif successor := tree.child(parent, name):
                items.append(successor)
        fill(context, tree, items, details & ~Detail.PROPERTIES)
        if described := [item for item in items if item.id not in bare]:
            fill(context, tree, described, details & Detail.PROPERTIES)
        return items

    def begin(tree: Tree) -> tuple[NameIndex, list[Item]]:
        index = listing.children(tree, kept, tree.reread(held(tree)), with_sizes=False)
        return index, read(index, 0, tree)

    with context.auditing("folder.list", folder.path) as operation:
        operation.item_id = folder.id
        index, items = await context.read_long(begin)
    for start in range(0, len(index) or 1, _PAGE):
        if start:
            items = await context.read_long(partial(read, index, start))
        if Detail.CHECKSUMS in details:
            await item_checksums.add(context, items)
        yield items
