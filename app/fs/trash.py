"""The trash. Only emptying it gives up any bytes, and even that is first just recorded."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, func, insert, select, tuple_

from app.db import names, placement, spaces
from app.db.schema import garbage, nodes, trash, versions
from app.fs import linked_items, paths
from app.fs.paths import TreePath
from app.fs.tree import NODES, Node, Tree
from app.runtime.clock import now
from app.runtime.errors import NotFoundError


class Trashed(NamedTuple):
    node: Node
    path: str
    deleted_at: int
    is_misplaced: bool


def put(tree: Tree, path: TreePath, node: Node) -> None:
    tree.detach(node)
    linked_items.note_move(tree, node, to_trash=True)
    sealed = names.seal(tree.ring, "path", node.id, paths.as_text(path))
    row = {"node_id": node.id, "space_id": tree.space_id, "sealed_path": sealed}
    tree.db.execute(insert(trash).values(deleted_at=now(), **row))


def page(tree: Tree, before: tuple[int, bytes] | None, limit: int) -> list[Trashed]:
    """Up to `limit` items, the latest first, that come after (time of deletion, id) `before`."""
    if before is None:
        return _items(tree, limit)
    return _items(tree, limit, tuple_(trash.c.deleted_at, trash.c.node_id) < before)


def find(tree: Tree, node_id: bytes) -> Trashed:
    found = _items(tree, 1, trash.c.node_id == node_id)
    if not found:
        raise NotFoundError("That is not in the trash.")
    return found[0]


def restore(tree: Tree, item: Trashed, path: TreePath) -> None:
    if item.is_misplaced:
        raise placement.MisplacedError(item.node.id)
    tree.db.execute(delete(trash).where(trash.c.node_id == item.node.id))
    tree.attach(item.node.id, path)
    linked_items.note_move(tree, item.node)


def purge(tree: Tree, item: Trashed) -> None:
    """Forget the item with all its versions, and record their objects for deletion."""
    top = select(nodes.c.id).where(nodes.c.id == item.node.id).cte(recursive=True, nesting=True)
    below = top.union_all(select(nodes.c.id).where(nodes.c.parent_id == top.c.id))
    doomed = versions.c.node_id.in_(select(below.c.id))

    db = tree.db
    linked_items.end_links(tree, item.node)
    spaces.refund(
        db, tree.space_id, db.scalar(select(func.sum(versions.c.size)).where(doomed)) or 0
    )
    db.execute(insert(garbage).from_select(["version_id"], select(versions.c.id).where(doomed)))
    db.execute(delete(versions).where(doomed))
    db.execute(delete(trash).where(trash.c.node_id == item.node.id))
    db.execute(delete(nodes).where(nodes.c.id.in_(select(below.c.id))))


def _items(tree: Tree, limit: int, *conditions: ColumnElement[bool]) -> list[Trashed]:
    query = (
        NODES.add_columns(trash.c.sealed_path, trash.c.deleted_at, nodes.c.place_mac)
        .join(trash, trash.c.node_id == nodes.c.id)
        .where(trash.c.space_id == tree.space_id, *conditions)
        .order_by(trash.c.deleted_at.desc(), trash.c.node_id.desc())
        .limit(limit)
    )
    items = []
    for row in tree.db.execute(query):
        is_misplaced = row.place_mac != placement.mac_of(tree.ring, row.id, tree.space_id, None)
        path = names.unseal(tree.ring, "path", row.id, b"" if is_misplaced else row.sealed_path)
        items.append(Trashed(Node.from_row(row), path, row.deleted_at, is_misplaced))
    return items
