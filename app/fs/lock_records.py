"""Write locks on files and folders, as WebDAV has them, and the check that enforces them.

A lock is a row, so every process sees it. It covers its item and, if it is *deep*, all that is
under the item. A folder's lock also guards the folder's list of names. Whoever changes a covered
item must be the account that holds the lock, and must show the lock's id.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from app.access.rights import Right
from app.db import spaces
from app.db.schema import accounts, item_locks, nodes
from app.fs.item import Item, Lock
from app.fs.tree import Tree
from app.runtime.clock import now
from app.runtime.errors import LockedError, TooLargeError
from app.vault.envelope import EnvelopeError

_MOST_HELD = 10_000
"""By one account. davfs2 keeps a lock on every file that it has yet to upload."""
_MOST_SHARED = 32
_LOCKS = select(item_locks, accounts.c.name).join_from(item_locks, accounts)


class LockTable:
    """The live locks of a space, read as they are needed within one transaction."""

    def __init__(self, tree: Tree, space: spaces.State) -> None:
        self._tree = tree
        self._may_have_any = space.locked_until > now()
        self._on: dict[bytes, list[Lock]] = {}

    def covering(self, item: Item) -> list[Lock]:
        if not self._may_have_any:
            return []
        lineage, depth = list(item.lineage()), len(item.path)
        self._load(each.id for each in lineage)
        return [
            # A lock above the mount's root is shown as one on that root.
            replace(lock, levels_up=min(up, depth))
            for up, each in enumerate(lineage)
            for lock in self._on[each.id]
            if lock.is_deep or not up
        ]

    def within(self, item: Item) -> list[Lock]:
        """Those on the item or under it. It climbs from the locks, which are few."""
        if not self._may_have_any:
            return []
        if not item.is_folder:
            return self._read(item_locks.c.node_id == item.id)
        ours = item_locks.c.space_id == self._tree.space_id
        start = select(*item_locks.c["id", "node_id"]).where(ours).cte(recursive=True)
        above = start.union(
            select(start.c.id, nodes.c.parent_id).where(nodes.c.id == start.c.node_id)
        )
        inside = item_locks.c.id.in_(select(above.c.id).where(above.c.node_id == item.id))
        return self._read(inside, with_owners=False)

    def named(self, ids: Collection[bytes]) -> list[Lock]:
        is_worth_asking = self._may_have_any and ids
        return self._read(item_locks.c.id.in_(ids), with_owners=False) if is_worth_asking else []

    def show(self, items: Sequence[Item]) -> None:
        """Fill in `Item.locks`. A link's visitor is not told who works on a file."""
        if self._may_have_any and Right.READ_HISTORY in self._tree.rights:
            self._load(item.id for item in items)
            for item in items:
                item.locks = self.covering(item)

    def require(self, item: Item, holder_id: bytes, shown: Collection[bytes]) -> None:
        """Raise unless the item's content, properties or list of names may be changed."""
        self._require_one(self.covering(item), holder_id, shown)

    def require_within(self, item: Item, holder_id: bytes, shown: Collection[bytes]) -> list[Lock]:
        """Raise unless the item may leave its path. Gives the locks that end if it does."""
        inside, by_node = self.within(item), defaultdict[bytes, list[Lock]](list)
        for lock in inside:
            by_node[lock.node_id].append(lock)
        deep = [lock for lock in self.covering(item) if lock.is_deep]
        for locks in by_node.values():
            self._require_one(locks + deep, holder_id, shown)
        return inside

    def require_free(self, item: Item, new: Lock) -> None:
        """Raise unless the new lock can stand beside those that there are."""
        others = self.covering(item)
        if len(others) >= _MOST_SHARED:
            raise self._refusal(others[0])
        for other in others + (self.within(item) if new.is_deep else []):
            if not (new.is_shared and other.is_shared):
                raise self._refusal(other)
        held = select(func.count()).where(
            item_locks.c.holder_id == new.holder_id, item_locks.c.expires_at > now()
        )
        if self._tree.db.execute(held).scalar_one() >= _MOST_HELD:
            raise TooLargeError(f"An account can hold {_MOST_HELD} locks. Close some files.")

    def add(self, lock: Lock) -> None:
        tree = self._tree
        tree.db.execute(delete(item_locks).where(item_locks.c.expires_at <= now()))
        names = ("id", "node_id", "holder_id", "is_shared", "is_deep", "expires_at")
        row = {name: getattr(lock, name) for name in names}
        owner = tree.ring.envelopes.seal("lock", lock.id, lock.owner.encode())
        tree.db.execute(
            insert(item_locks).values(space_id=tree.space_id, sealed_owner=owner, **row)
        )
        self._note_expiry(lock.expires_at)

    def extend(self, lock: Lock, expires_at: int) -> Lock:
        this = item_locks.c.id == lock.id
        self._tree.db.execute(update(item_locks).where(this).values(expires_at=expires_at))
        self._note_expiry(expires_at)
        return replace(lock, expires_at=expires_at)

    def remove(self, locks: Sequence[Lock]) -> None:
        if locks:
            chosen = item_locks.c.id.in_([lock.id for lock in locks])
            self._tree.db.execute(delete(item_locks).where(chosen))
            self._on.clear()

    def _note_expiry(self, expires_at: int) -> None:
        spaces.note_lock(self._tree.db, self._tree.space_id, expires_at)
        self._may_have_any = True
        self._on.clear()

    def _require_one(self, locks: list[Lock], holder_id: bytes, shown: Collection[bytes]) -> None:
        if locks and not any(lock.holder_id == holder_id and lock.id in shown for lock in locks):
            raise self._refusal(locks[0])

    def _refusal(self, lock: Lock) -> LockedError:
        if Right.READ_HISTORY not in self._tree.rights:
            return LockedError("The folder is locked. Try again later.")
        return LockedError(
            f"{lock.holder} has locked this, or something in it, from a drive. Wait until the "
            "file is closed there, or unlock it in the browser."
        )

    def _load(self, node_ids: Iterable[bytes]) -> None:
        if new := [each for each in node_ids if each not in self._on]:
            self._on |= {each: [] for each in new}
            for lock in self._read(item_locks.c.node_id.in_(new)):
                self._on[lock.node_id].append(lock)

    def _read(self, which: ColumnElement[bool], *, with_owners: bool = True) -> list[Lock]:
        rows = self._tree.db.execute(_LOCKS.where(which, item_locks.c.expires_at > now()))
        return [
            Lock(
                row.id,
                row.node_id,
                row.holder_id,
                row.is_shared,
                row.is_deep,
                row.expires_at,
                self._owner(row.id, row.sealed_owner) if with_owners else "",
                row.name,
            )
            for row in rows
        ]

    def _owner(self, lock_id: bytes, sealed: bytes) -> str:
        try:
            return self._tree.ring.envelopes.open("lock", lock_id, sealed).decode()
        except EnvelopeError:
            return ""
