"""Conditions on the locks and ETags of any items, as WebDAV's If header gives them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from app.access.rights import Right
from app.fs.context import Context
from app.fs.item import Item, Lock
from app.fs.lock_records import LockTable
from app.fs.paths import TreePath
from app.fs.tree import Tree
from app.runtime.errors import PreconditionError


class Claim(NamedTuple):
    kind: Literal["lock", "etag"]
    value: str
    """A lock's id in hex, or an ETag without its quotes."""
    is_negated: bool = False


class StateList(NamedTuple):
    """It holds if all its claims are true of the item at the path."""

    context: Context | None
    """None for a place that the actor can't reach. Nothing is true of that."""
    path: TreePath
    claims: Sequence[Claim]

    def holds(self, db: Connection) -> bool:
        state = self._state(db)
        return all(((kind, value) in state) != negated for kind, value, negated in self.claims)

    def _state(self, db: Connection) -> set[tuple[str, str]]:
        if self.context is None:
            return set()
        tree = self.context.tree(db, Right.READ)
        item, missing = tree.descend(tree.root, self.path)
        claimed = [bytes.fromhex(claim.value) for claim in self.claims if claim.kind == "lock"]
        locks = LockTable(tree, tree.read_space()).named(claimed)
        state = {("lock", lock.id.hex()) for lock in locks if _bears_on(tree, lock, item, missing)}
        return state if missing else state | {("etag", tree.get(self.path).etag)}


def _bears_on(tree: Tree, lock: Lock, item: Item, missing: TreePath) -> bool:
    """Clients also show for an item the locks of its folder and contents, which a move needs."""
    above = [each.id for each in item.lineage()]
    if lock.node_id in (above if lock.is_deep else above[: 1 if missing else 2]):
        return item.is_folder or not missing
    return (
        not missing and (locked := tree.locate(lock.node_id)) is not None and locked.is_within(item)
    )


def require_any(lists: Sequence[StateList], db: Connection) -> None:
    if not any(each.holds(db) for each in lists):
        raise PreconditionError(
            "The If header failed: the item has changed, or its lock has ended."
        )
