"""The clean-up's work on the trees: it drops what has expired, and finishes interrupted work."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, false, func, or_, select, update

from app.access import grants
from app.db import locks, upload_rows, versions
from app.db.locks import InUseError
from app.db.schema import changes, nodes, spaces, trash, uploads
from app.db.schema import versions as version_rows
from app.fs import change_log, purging, retention_policy, trash_records
from app.runtime.clock import SECOND, now
from app.store.store import Store
from app.vault.keyring import KeyRing

_AT_ONCE = 200
_REST_FACTOR = 50
"""A search that finds nothing is followed by this many times its length in rest, since it reads
every old version."""
_OLD_VERSIONS = (
    select(*version_rows.c["id", "node_id", "size", "replaced_at"], nodes.c.space_id)
    .join_from(version_rows, nodes)
    .where(version_rows.c.replaced_at.is_not(None), nodes.c.version_id != version_rows.c.id)
)

Query = Select[*tuple[Any, ...]]
Rows = Sequence[Row[*tuple[Any, ...]]]


class Retention:
    """Each thing is found on a thread, and looked at again in the transaction that drops it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._due = 0.0

    async def apply(self) -> None:
        await self._finish_interrupted()
        if time.monotonic() < self._due:
            return
        began = time.monotonic()
        chores = (self._uploads, self._trash, self._versions, self._changes)
        if any([await chore() for chore in chores]):
            self._store.garbage_waiting.set()
        else:
            self._due = began + _REST_FACTOR * (time.monotonic() - began)

    async def _finish_interrupted(self) -> None:
        """An unfinished copy is shown in the trash, not purged.

        This catalogue may be an old one, and the copy may have been finished and relied on since.
        """
        store = self._store
        for (space_id,) in await self._find(select(spaces.c.id).where(spaces.c.is_removed)):
            await purging.purge_space(store, space_id)
        hidden = select(trash.c.space_id, trash.c.node_id)
        for space_id, ids in _by_space(await self._find(hidden.where(trash.c.state == "purging"))):
            await purging.purge(store, space_id, ids, purging.Steps(store))
        for _, node_id in await self._find(hidden.where(trash.c.state == "copying")):
            this = (trash.c.node_id == node_id) & (trash.c.state == "copying")
            with contextlib.suppress(InUseError):
                async with store.holding(locks.copying(node_id)):
                    await store.catalogue.write(partial(_show, this))

    async def _uploads(self) -> bool:
        expired = uploads.c.expires_at <= now()
        ids = [row.id for row in await self._find(select(uploads.c.id).where(expired))]
        if ids:
            chosen = uploads.c.id.in_(ids)
            await self._store.catalogue.write(lambda db: upload_rows.drop(db, chosen, expired))
        return bool(ids)

    async def _trash(self) -> bool:
        def mark(ids: list[bytes], db: Connection) -> list[bytes]:
            return purging.mark(db, self._has_expired(db), trash.c.node_id.in_(ids))

        listed = select(trash.c.space_id, trash.c.node_id)
        rows = await self._search(lambda db: listed.where(self._has_expired(db)))
        for space_id, ids in _by_space(rows):
            marked = await self._store.catalogue.write(partial(mark, ids))
            await purging.purge(self._store, space_id, marked, purging.Steps(self._store))
        return bool(rows)

    def _has_expired(self, db: Connection) -> ColumnElement[bool]:
        settings, is_s3 = self._store.settings, trash.c.is_s3_undo.is_(True)
        reasons = [is_s3 & (trash.c.deleted_at < _days_ago(settings.s3_undo_days))]
        reasons += [
            applies & ~is_s3 & (trash.c.deleted_at < _days_ago(policy.trash_days))
            for policy, applies in retention_policy.in_force(db, settings, trash.c.space_id)
            if policy.trash_days is not None
        ]
        has_passed = trash.c.deleted_at < _days_ago(trash_records.TEMPORARY_DAYS)
        return (or_(*reasons) & (trash.c.state.is_(None) | trash_records.IS_IMPLIED)) | (
            (trash.c.state == "temporary") & has_passed
        )

    async def _versions(self) -> bool:
        return any([await self._forget(rule) for rule in (self._past_undo, self._outlived)])

    async def _forget(self, rule: Callable[..., Query]) -> bool:
        rows = await self._search(rule)

        def forget(db: Connection) -> None:
            again = rule(db, version_rows.c.node_id.in_([row.node_id for row in rows]))
            sizes = defaultdict[bytes, dict[bytes, int]](dict)
            for row in db.execute(again.limit(_AT_ONCE)).all():
                sizes[row.space_id][row.id] = row.size
            for space_id, chosen in sizes.items():
                versions.forget(db, space_id, chosen)

        if rows:
            await self._store.catalogue.write(forget)
        return bool(rows)

    async def _changes(self) -> bool:
        before = _days_ago(self._store.settings.change_days)
        old = select(changes.c.made_at).where(
            changes.c.space_id == spaces.c.id, changes.c.made_at < before
        )
        rows = await self._find(select(spaces.c.id).where(old.exists()))
        for (space_id,) in rows:
            prune = partial(change_log.prune, space_id=space_id, before=before, most=5 * _AT_ONCE)
            await self._store.catalogue.write(prune)
        return bool(rows)

    def _past_undo(self, _: Connection, *within: ColumnElement[bool]) -> Query:
        due = version_rows.c.replaced_at < _days_ago(self._store.settings.s3_undo_days)
        return _OLD_VERSIONS.where(version_rows.c.is_s3_undo.is_(True), due, *within)

    def _outlived(self, db: Connection, *within: ColumnElement[bool]) -> Query:
        """What S3 replaced doesn't count, or a key could push a version out by overwriting."""
        age = func.row_number().over(
            partition_by=version_rows.c.node_id,
            order_by=[version_rows.c.replaced_at.desc(), version_rows.c.created_at.desc()],
        )
        counted = _OLD_VERSIONS.where(version_rows.c.is_s3_undo.is_not(True), *within)
        old = counted.add_columns(age.label("age")).subquery()
        reasons = []
        for policy, applies in retention_policy.in_force(db, self._store.settings, old.c.space_id):
            if policy.version_days is not None:
                reasons.append(applies & (old.c.replaced_at < _days_ago(policy.version_days)))
            if policy.max_old_versions is not None:
                reasons.append(applies & (old.c.age > policy.max_old_versions))
        return select(old).where(or_(*reasons)) if reasons else _OLD_VERSIONS.where(false())

    async def _find(self, query: Query) -> Rows:
        return await self._search(lambda _: query)

    async def _search(self, rule: Callable[[Connection], Query]) -> Rows:
        def look(db: Connection) -> Rows:
            return db.execute(rule(db).limit(_AT_ONCE)).all()

        return await self._store.on_thread(self._store.catalogue.read_now, look)


def start_afresh(db: Connection, ring: KeyRing) -> None:
    """For an old catalogue: what it shows as deleted or replaced may have been restored since."""
    db.execute(update(trash).values(deleted_at=now()))
    is_old = version_rows.c.replaced_at.is_not(None)
    db.execute(update(version_rows).where(is_old).values(replaced_at=now()))
    grants.hide_history(db, ring)


def _days_ago(days: float) -> int:
    return now() - int(days * 24 * 3600 * SECOND)


def _by_space(rows: Rows) -> list[tuple[bytes, list[bytes]]]:
    found = defaultdict[bytes, list[bytes]](list)
    for space_id, node_id in rows:
        found[space_id].append(node_id)
    return list(found.items())


def _show(which: ColumnElement[bool], db: Connection) -> None:
    db.execute(update(trash).where(which).values(state=None))
