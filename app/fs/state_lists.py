"""Conditions on the locks and ETags of any items, as WebDAV's If header gives them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from app.access.rights import Right
from app.fs.context import Context
from app.fs.lock_records import LockTable
from app.fs.paths import TreePath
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
        table = LockTable(tree, tree.read_space())
        if missing:  # A folder's lock is shown for a name that is about to be added to it.
            return {("lock", lock.id.hex()) for lock in table.covering(item) if item.is_folder}
        # Clients also show here the locks of the item's folder and contents, which a move needs.
        locks = table.covering(item) + table.within(item)
        if item.parent is not None and not item.is_root:
            locks += table.covering(item.parent)
        return {("etag", tree.get(self.path).etag), *(("lock", lock.id.hex()) for lock in locks)}


def require_any(lists: Sequence[StateList], db: Connection) -> None:
    if not any(each.holds(db) for each in lists):
        raise PreconditionError(
            "The If header failed: the item has changed, or its lock has ended."
        )
