"""Taking, extending and ending locks. `lock_records` says what a lock forbids."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import NamedTuple

from app.access.rights import Right
from app.fs import writing
from app.fs.context import Context
from app.fs.edit import Edit
from app.fs.item import Item, Lock
from app.fs.lock_records import LockTable
from app.fs.paths import TreePath
from app.fs.preconditions import NONE, Precondition
from app.fs.staging import Stored, Target
from app.fs.tree import Tree
from app.fs.writing import Content
from app.runtime.clock import SECOND, now
from app.runtime.errors import (
    AlreadyExistsError,
    ForbiddenError,
    NoSuchLockError,
    PreconditionError,
    TooLargeError,
)
from app.runtime.ids import new_id

LONGEST_SECONDS = 3600
"""What Office and Explorer ask for. A program that has crashed blocks a file no longer."""
_MOST_OWNER_BYTES = 2048


class LockTerms(NamedTuple):
    is_shared: bool = False
    is_deep: bool = False
    seconds: int = LONGEST_SECONDS
    owner: str = ""


class Locks:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def take(
        self, path: TreePath, terms: LockTerms, precondition: Precondition = NONE
    ) -> tuple[Stored, Lock]:
        """Lock an item. Where there is none, an empty file is made, and locked as it appears."""
        context, lock_id = self._context, new_id()

        def add(edit: Edit, item: Item) -> None:
            context.require(edit, Right.WRITE)
            how = terms.is_shared, terms.is_deep, _expiry(terms.seconds), terms.owner
            lock = Lock(lock_id, item.id, context.actor.id, *how)
            edit.locks.require_free(item, lock)
            edit.write_rows()
            edit.locks.add(lock)
            edit.locks.show([item])

        def lock_existing(edit: Edit) -> Stored | None:
            if (found := edit.find(path)) is not None:
                precondition.check(found)
            if item := found or self._revive(edit, path):
                add(edit, item)
                return Stored(item, found is None)
            return None

        def lock_new(edit: Edit, file: Item, _: Item | None) -> None:
            add(edit, file)
            self._note_made(edit, file)

        async def create() -> Stored | None:
            target = Target(path, replace(precondition, overwrite=False, needs_folder=True))
            try:
                empty = Content(_nothing())
                return await writing.write(context, target, empty, lock_new, is_joint=False)
            except AlreadyExistsError:
                return None  # Another request was quicker.

        with context.auditing("item.lock", path) as operation:
            if len(terms.owner.encode()) > _MOST_OWNER_BYTES:
                raise TooLargeError(f"A lock's owner is over {_MOST_OWNER_BYTES} bytes.")
            stored = None
            while stored is None:
                stored = await context.write(lock_existing, Right.WRITE) or await create()
            operation.item_id = stored.item.id
            operation.detail = "a new file" if stored.is_new else None
            return stored, next(lock for lock in stored.item.locks if lock.id == lock_id)

    async def extend(self, path: TreePath, seconds: int) -> tuple[Item, Lock]:
        """Start anew the time of the lock that the actor shows, and that covers the item."""
        context = self._context

        def change(edit: Edit) -> tuple[Item, Lock]:
            for lock in edit.locks.covering(item := edit.get(path)):
                if lock.id in context.lock_ids and lock.holder_id == context.actor.id:
                    return item, edit.locks.extend(lock, _expiry(seconds))
            raise PreconditionError("You hold no such lock on this item. It may have expired.")

        return await context.write(change, Right.WRITE)

    async def release(self, path: TreePath, lock_id: bytes, *, is_lock_null: bool = False) -> None:
        """End a lock of the actor's own. One who may no longer write can still do that.

        With `is_lock_null`, the empty file that the lock made goes too, unless it has been filled.
        """

        def change(edit: Edit) -> bytes:
            item = edit.get(path)
            if not (found := [each for each in edit.locks.covering(item) if each.id == lock_id]):
                raise NoSuchLockError("This item has no such lock. It may have expired.")
            if found[0].holder_id != self._context.actor.id:
                raise ForbiddenError("That lock is another account's. Unlock it in the browser.")
            edit.locks.remove(found)
            if is_lock_null and Right.WRITE in edit.rights and not edit.locks.covering(item):
                self._drop_placeholder(edit, item)
            return item.id

        with self._context.auditing("item.unlock", path) as operation:
            operation.item_id = await self._context.write(change, Right.READ)

    async def require_movable(self, path: TreePath) -> None:
        """Raise if a lock would keep the item from being moved or deleted."""
        holder = self._context.actor.id, self._context.lock_ids

        def look(tree: Tree) -> None:
            item, table = tree.get(path), LockTable(tree, tree.read_space())
            table.require(item.parent or item, *holder)
            table.require_within(item, *holder)

        await self._context.read(look)

    async def break_all(self, path: TreePath, precondition: Precondition = NONE) -> None:
        """End every lock that covers the item or lies in it, whoever holds it."""

        def change(edit: Edit) -> tuple[bytes, list[Lock]]:
            item = precondition.require(edit.find(path))
            locks = edit.locks.covering(item) + edit.locks.within(item)
            if any(edit.locate(lock.node_id) is None for lock in locks):
                raise ForbiddenError("The lock is on a folder above the one that you have.")
            edit.locks.remove(locks)
            return item.id, locks

        with self._context.auditing("item.unlock", path) as operation:
            operation.item_id, locks = await self._context.write(change, Right.WRITE)
            holders = ", ".join(sorted({lock.holder for lock in locks}))
            operation.detail = f"broke the lock of {holders}" if locks else "there was no lock"

    def _revive(self, edit: Edit, path: TreePath) -> Item | None:
        """A deleted file that is to come back at this free path."""
        return None

    def _note_made(self, edit: Edit, file: Item) -> None:
        pass

    def _drop_placeholder(self, edit: Edit, file: Item) -> None:
        pass


def _expiry(seconds: int) -> int:
    return now() + min(max(seconds, 1), LONGEST_SECONDS) * SECOND


async def _nothing() -> AsyncIterator[bytes]:
    yield b""
