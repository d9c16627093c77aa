"""Records for deletion what has outlived the settings: trash, old versions, unfinished uploads."""

import contextlib
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, func, or_, select, update

from app.db.schema import nodes, uploads
from app.db.schema import trash as trash_rows
from app.db.schema import versions as version_rows
from app.fs import resumable, trash, versions
from app.fs.tree import Tree
from app.runtime.clock import SECOND, now
from app.runtime.errors import NotFoundError
from app.store.store import Store

_AT_ONCE = 200
_REST_FACTOR = 50
"""Looking reads every old version, so in a large catalogue it is done less often."""

Rows = Sequence[Row[*tuple[Any, ...]]]


class Retention:
    """Each thing is found on a thread, and looked at again in the transaction that drops it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._due = 0.0

    async def apply(self) -> None:
        if time.monotonic() < self._due:
            return
        began = time.monotonic()
        more = [await self._uploads(), await self._trash(), await self._versions()]
        if any(more):
            self._store.garbage_waiting.set()
        else:
            self._due = began + _REST_FACTOR * (time.monotonic() - began)

    async def _uploads(self) -> bool:
        expired = uploads.c.expires_at <= now()
        ids = [row.id for row in await self._find(select(uploads.c.id).where(expired))]
        if ids:
            chosen = uploads.c.id.in_(ids)
            await self._store.catalogue.write(lambda db: resumable.drop(db, chosen, expired))
        return bool(ids)

    async def _trash(self) -> bool:
        if (days := self._store.settings.trash_days) is None:
            return False
        before = _days_ago(days)
        old = select(trash_rows.c.space_id, trash_rows.c.node_id)
        rows = await self._find(old.where(trash_rows.c.deleted_at < before))
        for space_id, node_id in rows:
            await self._store.write(space_id, partial(_purge, node_id, before))
        return bool(rows)

    async def _versions(self) -> bool:
        settings = self._store.settings
        if settings.version_days is None and settings.max_old_versions is None:
            return False
        rows = await self._find(self._outlived())

        def forget(db: Connection) -> None:
            again = self._outlived(version_rows.c.node_id.in_([row.node_id for row in rows]))
            for row in db.execute(again.limit(_AT_ONCE)).all():
                versions.forget(db, row.space_id, row.id, row.size)

        if rows:
            await self._store.catalogue.write(forget)
        return bool(rows)

    def _outlived(self, *within: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
        settings, replaced_at = self._store.settings, version_rows.c.replaced_at
        age = func.row_number().over(
            partition_by=version_rows.c.node_id,
            order_by=[replaced_at.desc(), version_rows.c.created_at.desc()],
        )
        old = (
            select(*version_rows.c["id", "node_id", "size"], replaced_at, nodes.c.space_id)
            .add_columns(age.label("age"))
            .join_from(version_rows, nodes)
            .where(replaced_at.is_not(None), nodes.c.version_id != version_rows.c.id, *within)
            .subquery()
        )
        reasons = []
        if settings.version_days is not None:
            reasons.append(old.c.replaced_at < _days_ago(settings.version_days))
        if settings.max_old_versions is not None:
            reasons.append(old.c.age > settings.max_old_versions)
        return select(old).where(or_(*reasons))

    async def _find(self, query: Select[*tuple[Any, ...]]) -> Rows:
        def look(db: Connection) -> Rows:
            return db.execute(query.limit(_AT_ONCE)).all()

        return await self._store.on_thread(self._store.catalogue.read_now, look)


def start_afresh(db: Connection) -> None:
    """For an old catalogue: what it shows as deleted or replaced may have been restored since."""
    db.execute(update(trash_rows).values(deleted_at=now()))
    is_old = version_rows.c.replaced_at.is_not(None)
    db.execute(update(version_rows).where(is_old).values(replaced_at=now()))


def _days_ago(days: float) -> int:
    return now() - int(days * 24 * 3600 * SECOND)


def _purge(node_id: bytes, before: int, tree: Tree) -> None:
    with contextlib.suppress(NotFoundError):  # It was restored or purged meanwhile.
        if (item := trash.find(tree, node_id)).deleted_at < before:
            trash.purge(tree, item)
