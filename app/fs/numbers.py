"""Items by number, for clients that can't hold an id of 16 bytes."""

from sqlalchemy import select

from app.db.schema import NODE_ID_TAIL, nodes
from app.fs.item import Item
from app.fs.tree import Tree

LIMIT = 2**63


def number_of(item: Item) -> int:
    """It fits a signed 64-bit integer."""
    return int.from_bytes(item.id[8:]) >> 1


def find(tree: Tree, number: int) -> Item | None:
    tails = [(number << 1 | last_bit).to_bytes(8) for last_bit in (0, 1)]
    ids = tree.db.scalars(select(nodes.c.id).where(NODE_ID_TAIL.in_(tails))).all()
    return next(filter(None, map(tree.locate, ids)), None)
