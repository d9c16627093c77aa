"""Walks all that is under a folder, holding only a page of each folder on the current branch.

Each page is a transaction of its own, so the walk is no snapshot. It goes by ids, which is why a
rename on the way neither hides an item nor brings it twice.
"""

from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.storage import names, placement
from app.storage.paths import TreePath
from app.storage.schema import nodes
from app.storage.store import Store
from app.storage.tree import NODES, Node, Tree

_IDS_AT_ONCE = 20_000
"""The database goes through the whole folder to find the next ids, so they come in larger lots."""
_PAGE = 500
_NAMED = NODES.add_columns(*nodes.c["sealed_name", "name_hash", "place_mac"])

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
) -> AsyncIterator[Entry]:
    """Yield the folder's children, or `only` those, each folder ahead of what it holds.

    Paths are relative to the folder, and made of the names that `rename` gives.
    """

    def turn_page(folder: _Folder, db: Connection) -> None:
        guard(db)
        _turn_page(Tree(db, store.vault.ring, space_id), folder, rename)

    branch = [_Folder(folder_id, ()) if only is None else _Folder(folder_id, (), list(only), None)]
    while branch:
        folder = branch[-1]
        if folder.page:
            entry = folder.page.popleft()
            yield entry
            if entry.node.version is None:
                branch.append(_Folder(entry.node.id, entry.path))
        elif folder.ids or folder.more_after is not None:
            await store.on_thread(store.catalogue.read_now, partial(turn_page, folder))
        else:
            branch.pop()


def _turn_page(tree: Tree, folder: _Folder, rename: Rename) -> None:
    if not folder.ids:
        later = (nodes.c.parent_id == folder.id) & (nodes.c.id > folder.more_after)
        query = select(nodes.c.id).where(later).order_by(nodes.c.id).limit(_IDS_AT_ONCE)
        folder.ids = list(tree.db.scalars(query))[::-1]
        folder.more_after = folder.ids[0] if len(folder.ids) == _IDS_AT_ONCE else None
    chosen = nodes.c.id.in_(folder.ids[-_PAGE:])
    del folder.ids[-_PAGE:]
    page = []
    for row in tree.db.execute(_NAMED.where(chosen)):
        node = Node.from_row(row)
        if node.parent_id == folder.id:
            if row.place_mac != placement.mac_of(tree.ring, node.id, folder.id, row.name_hash):
                raise placement.MisplacedError(node.id)
            name = rename(tree, node, names.unseal(tree.ring, "name", node.id, row.sealed_name))
            page.append(Entry((*folder.path, name), node))
    folder.page.extend(sorted(page, key=lambda entry: entry.path[-1]))
