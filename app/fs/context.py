"""Runs the transactions of one actor in one mount, and reports what it did."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self, TypeVar

from sqlalchemy import Connection

from app.access.actors import Actor
from app.access.rights import Right
from app.db import open_edits, spaces, totals
from app.db.catalogue import once_per_snapshot
from app.fs import paths
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.tree import Tree
from app.runtime.errors import ConflictError
from app.store.store import Store

T = TypeVar("T")
AnyTree = TypeVar("AnyTree", bound=Tree)

_PAUSE_SECONDS = 0.03
"""Drafting, committing and replying each hold up other requests. A pause lets those finish."""


@dataclass(slots=True)
class Activity:
    """One operation, for the audit log. Its paths start at the top of the space."""

    action: str
    space_id: bytes | None
    """None for the actor's own home."""
    space_name: str | None
    path: str | None = field(repr=False)
    to: str | None = field(default=None, repr=False)
    item_id: bytes | None = None
    detail: str | None = field(default=None, repr=False)
    has_failed: bool = False
    is_part: bool = False
    """Whether it is one of the many items of an operation that is reported as well."""
    from_space_id: bytes | None = None
    """The space that `path` is in, if that is another."""
    from_space_name: str | None = None


Report = Callable[[Activity], None]


class Context:
    """Each transaction has the actor's mount as it then is, and checks the right that it needs."""

    def __init__(
        self, store: Store, actor: Actor, space_id: bytes, space_name: str | None, report: Report
    ) -> None:
        self.store = store
        self.actor = actor
        self.space_id = space_id
        self.mount_id = space_id
        """What the actor calls the mount: the space's id, or a grant's."""
        self.space_name = space_name
        self.root_path: TreePath = ()
        """Where the mount's root was at the last transaction."""
        self.lock_ids: frozenset[bytes] = frozenset()
        """The locks that the actor shows. It may change what those of its own cover."""
        self.condition: Callable[[Connection], None] | None = None
        """Raises unless the request may go ahead. It is checked until a change has been made."""
        self._report = report

    @property
    def grant_id(self) -> bytes | None:
        return None if self.mount_id == self.space_id else self.mount_id

    def tree(self, db: Connection, need: Right) -> Tree:
        return self._open(Tree, db, need)

    def shared_tree(self, db: Connection, need: Right) -> Tree:
        """One credential's reads of one moment look up its rights, and each folder, only once."""
        if self.actor.credential_id is None:
            return self.tree(db, need)
        key = Tree, self.actor.credential_id, self.mount_id
        return self._enter(once_per_snapshot(db, key, partial(self.tree, db, need)), need)

    def edit(self, db: Connection, need: Right) -> Edit:
        edit = self._open(Edit, db, need)
        edit.lock_holder = self.actor.id, self.lock_ids
        edit.log.author_id = self.actor.id
        edit.is_s3 = self.actor.is_s3_key
        return edit

    def require(self, tree: Tree, need: Right) -> None:
        if need not in tree.rights:
            raise self.actor.refusal(need & ~tree.rights, is_shared=self.grant_id is not None)

    async def read(self, query: Callable[[Tree], T], need: Right = Right.READ) -> T:
        return await self.store.catalogue.read(lambda db: query(self.shared_tree(db, need)))

    async def read_long(self, query: Callable[[Tree], T], need: Right = Right.READ) -> T:
        """For a query that would hold up the queue of short ones."""
        return await self.store.read_long(lambda db: query(self.tree(db, need)))

    async def write(
        self, change: Callable[[Edit], T], need: Right, *, reads_totals: bool = True
    ) -> T:
        """Return once the change is durable.

        After `UnavailableError` or a cancellation it may or may not be there. After any other error
        it is not. Changes that don't read folders' totals share one update of those.
        """
        transaction = partial(self._apply, change, need, reads_totals)
        result, has_revoked = await self.store.catalogue.write(transaction)
        self.condition = None
        if has_revoked:
            await self.store.on_thread(self.store.store_revocations)
        return result

    async def write_jointly(self, change: Callable[[Edit], T], need: Right) -> T:
        """`write`, for a change that only adds files, or versions of them.

        Such changes of one credential share an edit when they share a commit. Their rows then take
        one statement for each table, and one row of the change log.
        """
        if self.actor.credential_id is None or self.condition is not None:
            return await self.write(change, need, reads_totals=False)

        def transaction(db: Connection) -> T:
            terms = self.actor.credential_id, self.mount_id, self.lock_ids
            edit = open_edits.join(db, self.space_id, terms, partial(self.edit, db, need))
            return change(self._enter(edit, need))

        return await self.store.catalogue.write(transaction, within=self.space_id)

    async def write_drafted(self, change: Callable[[Edit], T], need: Right) -> T:
        """`write`, for a change that only adds many items, and writes nothing by itself.

        It is first worked out in a read, so that other writers wait only for its rows.
        """

        def draft(db: Connection) -> tuple[Edit, T]:
            edit = self.edit(db, need)
            return edit, change(edit)

        drafted, result = await self.store.read_long(draft)
        await asyncio.sleep(_PAUSE_SECONDS)
        written = await self.write(
            lambda edit: result if edit.adopt(drafted) else change(edit), need, reads_totals=False
        )
        await asyncio.sleep(_PAUSE_SECONDS)
        return written

    async def require_purging(self) -> int:
        """Raise unless the actor may delete for good, and the store can. Gives the clock."""
        space = await self.read(lambda tree: spaces.state(tree.db, tree.space_id), Right.PURGE)
        await self.store.on_thread(self.store.vault.objects.require_deletable)
        return space.clock

    def auditing(self, action: str, path: TreePath | None = None) -> "Audited":
        return Audited(self, action, path)

    def report(self, operation: "Audited", *, has_failed: bool = False) -> None:
        space_id = None if self.space_id == self.actor.home_id else self.space_id
        above, to = (operation.origin or self).root_path, operation.to
        subjects = [(operation.path, operation.item_id)]
        if operation.items is not None:
            subjects = [(item.path, item.id) for item in operation.items]
        for path, item_id in subjects:
            activity = Activity(
                operation.action,
                space_id,
                self.space_name,
                None if path is None else paths.as_text(above + path),
                None if to is None else paths.as_text(self.root_path + to),
                item_id,
                operation.detail,
                has_failed,
                operation.is_part,
                operation.origin.space_id if operation.origin else None,
                operation.origin.space_name if operation.origin else None,
            )
            self._report(activity)

    def _open(self, kind: type[AnyTree], db: Connection, need: Right) -> AnyTree:
        ring = self.store.vault.ring
        return self._enter(kind(db, ring, self.actor.mount(db, ring, self.mount_id)), need)

    def _enter(self, tree: AnyTree, need: Right) -> AnyTree:
        if tree.space_id != self.space_id:
            raise ConflictError("The shared folder has just been moved. Try again.")
        self.root_path = tree.root_path
        self.require(tree, need)
        return tree

    def _apply(
        self, change: Callable[[Edit], T], need: Right, reads_totals: bool, db: Connection
    ) -> tuple[T, bool]:
        if reads_totals or self.condition is not None:
            totals.flush(db)
        edit = self.edit(db, need)
        if self.condition is not None:
            self.condition(db)
        result = change(edit)
        edit.finish()
        return result, edit.has_revoked


@dataclass(slots=True)
class Audited:
    """An operation under way. It is reported once, when its block ends, well or badly."""

    context: Context
    action: str
    path: TreePath | None
    item_id: bytes | None = None
    detail: str | None = None
    is_part: bool = False
    to: TreePath | None = None
    items: Sequence[Item] | None = None
    """If set, each of these gets an event, in place of the one for `path`."""
    origin: Context | None = None
    """The mount that `path` is in, if that is another."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.context.report(self, has_failed=kind is not None)
