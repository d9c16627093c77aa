"""Deletes for good: items in the trash, and whole spaces. Objects are only recorded for deletion.

An item is first marked, which hides it. Its rows then go in small transactions, from the leaves up,
so that other writers never wait long. The clean-up finishes what a crash leaves marked.

The clean-up may work on the same item as a request, and a stand-in's id can come back after it was
purged. So each transaction checks that its rows are still under something that is marked.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from app.db import upload_rows, versions
from app.db.schema import changes, nodes, spaces, trash, uploads
from app.db.schema import versions as version_rows
from app.fs import change_log, linked_items
from app.fs.edit import Edit
from app.fs.tree import whole_space
from app.runtime.errors import DiskFullError
from app.store.store import Store

T = TypeVar("T")

_AT_ONCE = 100
_WAITS_FOR_ROOM = 20


class Steps:
    """Paces the transactions of a long deletion."""

    def __init__(self, store: Store) -> None:
        self.size = _AT_ONCE
        """How many rows a step should take. On a full disk it shrinks, to fit what room is left."""
        self._store = store

    async def run(self, step: Callable[[], Awaitable[T]]) -> T:
        for _ in range(_WAITS_FOR_ROOM):
            began = time.monotonic()
            try:
                result = await step()
            except DiskFullError:
                self.size = max(self.size // 4, 1)
                self._store.garbage_waiting.set()
                await asyncio.sleep(0.25)
                continue
            # Writers in other processes poll for their turn, and get it only in a pause.
            await asyncio.sleep(min(time.monotonic() - began, 0.02))
            self.size = min(self.size + 1, _AT_ONCE)
            return result
        raise DiskFullError


def mark(db: Connection, *which: ColumnElement[bool]) -> list[bytes]:
    """Hide these items of the trash, for `purge`. Gives their ids."""
    marking = update(trash).where(*which).values(state="purging")
    return list(db.scalars(marking.returning(trash.c.node_id)))


class _StaleError(Exception):
    """The ids that were read for a step no longer name the same nodes."""


async def purge(store: Store, space_id: bytes, marked: Sequence[bytes], steps: Steps) -> None:
    def still_marked(db: Connection) -> list[bytes]:
        query = select(nodes.c.id).where(nodes.c.id.in_(marked), _is_marked(space_id))
        return list(db.scalars(query))

    while marked:
        try:
            await _delete_trees(store, space_id, marked, steps)
        except _StaleError:
            marked = await store.catalogue.read(still_marked)
        else:
            return


def _is_marked(space_id: bytes) -> ColumnElement[bool]:
    """Whether a node is a marked item of this space's trash, or the top of the removed space."""
    item = select(trash.c.node_id).where(
        trash.c.node_id == nodes.c.id, trash.c.space_id == space_id, trash.c.state == "purging"
    )
    top = select(spaces.c.id).where(spaces.c.id == space_id, spaces.c.is_removed)
    return item.exists() | ((nodes.c.id == space_id) & top.exists())


def _require_doomed(db: Connection, space_id: bytes, ids: list[bytes]) -> None:
    """Raise unless each of the nodes that exist is under a mark, and has no other children."""
    unmarked = select(nodes.c.id, nodes.c.parent_id).where(~_is_marked(space_id))
    start = unmarked.where(nodes.c.id.in_(ids)).cte(recursive=True)
    above = start.union(unmarked.where(nodes.c.id == start.c.parent_id))
    unmarked_tops = select(above.c.id).where(above.c.parent_id.is_(None))
    other_children = select(nodes.c.id).where(nodes.c.parent_id.in_(ids), nodes.c.id.not_in(ids))
    if db.scalar(unmarked_tops.limit(1)) or db.scalar(other_children.limit(1)):
        raise _StaleError


async def _delete_trees(store: Store, space_id: bytes, tops: Sequence[bytes], steps: Steps) -> None:
    def children(level: Sequence[bytes], db: Connection) -> list[bytes]:
        query = select(nodes.c.id).where(nodes.c.parent_id.in_(level))
        return list(db.scalars(query.limit(_AT_ONCE)))

    async def delete_some(doomed: list[bytes]) -> None:
        some = doomed[: steps.size]
        step = partial(_delete_nodes, store, space_id, some, steps.size)
        is_done, has_revoked = await store.catalogue.write(step)
        if is_done:
            del doomed[: len(some)]
        if has_revoked:
            await store.on_thread(store.store_revocations)

    levels = [list(tops)]
    while levels:
        if below := await store.catalogue.read(partial(children, levels[-1])):
            levels.append(below)
            continue
        # A level that the query didn't cut short is all that its parents hold. They can follow it
        # in the same transactions, which spares a deep tree one commit for each level.
        doomed = level = levels.pop()
        while levels and len(level) < _AT_ONCE:
            doomed = doomed + (level := levels.pop())
        while doomed:
            await steps.run(partial(delete_some, doomed))
        store.garbage_waiting.set()


def _delete_nodes(
    store: Store, space_id: bytes, ids: list[bytes], most: int, db: Connection
) -> tuple[bool, bool]:
    """Delete nodes whose children are gone, or among them.

    Gives whether they are gone, since many versions take several calls, and whether a link ended.
    """
    _require_doomed(db, space_id, ids)
    query = select(*version_rows.c["id", "size"]).where(version_rows.c.node_id.in_(ids))
    sizes = {row.id: row.size for row in db.execute(query.limit(2 * most))}
    versions.forget(db, space_id, sizes)
    if len(sizes) == 2 * most:
        return False, False
    edit = Edit(db, store.vault.ring, whole_space(space_id))
    linked_items.end_links(edit, ids)
    db.execute(delete(trash).where(trash.c.node_id.in_(ids)))
    # A file counts by its versions, and a space's top folder not at all.
    is_counted = nodes.c.version_id.is_(None) & (nodes.c.id != space_id)
    folders = db.execute(select(func.count()).where(nodes.c.id.in_(ids), is_counted)).scalar_one()
    edit.charge(None, -folders)
    db.execute(delete(nodes).where(nodes.c.id.in_(ids)))
    edit.finish()
    return True, edit.has_revoked


def holds_anything(db: Connection, space_id: bytes) -> bool:
    """Whether it has a file or a folder, in the trash or out of it."""
    inside = select(nodes.c.id).where(nodes.c.space_id == space_id, nodes.c.id != space_id)
    return db.scalar(inside.limit(1)) is not None


def remove_space(db: Connection, space_id: bytes) -> None:
    """Mark a space whose account or team has been deleted. The clean-up purges it."""
    upload_rows.drop(db, uploads.c.space_id == space_id)
    db.execute(update(spaces).where(spaces.c.id == space_id).values(is_removed=True))


async def purge_space(store: Store, space_id: bytes) -> None:
    steps, catalogue = Steps(store), store.catalogue

    def mark_some(db: Connection) -> list[bytes]:
        some = select(trash.c.node_id).where(trash.c.space_id == space_id).limit(steps.size)
        return mark(db, trash.c.node_id.in_(some))

    def prune(db: Connection) -> int:
        return change_log.prune(db, space_id, 2**62, steps.size)

    def drop(db: Connection) -> None:
        db.execute(delete(changes).where(changes.c.space_id == space_id))
        db.execute(delete(spaces).where(spaces.c.id == space_id))

    while marked := await steps.run(partial(catalogue.write, mark_some)):
        await purge(store, space_id, marked, steps)
    await purge(store, space_id, [space_id], steps)
    while await steps.run(partial(catalogue.write, prune)):
        pass
    await catalogue.write(drop)
