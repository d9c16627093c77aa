"""Deletes the objects of the versions that the catalogue's `garbage` table lists.

The order is: a record of the deletion in the store, the manifest, the blobs, and last the row. Each
step is taken for a whole batch, so that a sync or a request serves many versions.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator
from functools import partial

from sqlalchemy import Connection, delete, select

from app.db import locks
from app.db.locks import InUseError, Lock
from app.db.schema import garbage
from app.runtime.errors import DiskFullError
from app.store import deletions
from app.store.store import Store

log = logging.getLogger(__name__)

Rows = dict[bytes, bool]
"""Each version's `unless_finished` flag, which spares it if it has got its manifest."""

_GRACE_SECONDS = 1
"""The delay before deleting, for a download that has its row but not yet its manifest."""
_ROWS_PER_GRACE = 20_000
_BATCH = 1000
"""As many keys as S3 deletes in one request."""
_LOCKS_AT_ONCE = 200
"""PostgreSQL has room for a few thousand locks, among all its clients."""


async def collect(store: Store) -> None:
    after = b""
    while rows := await store.catalogue.read(partial(_rows_after, after)):
        await asyncio.sleep(_GRACE_SECONDS)
        for ids in _batches(list(rows), _BATCH):
            async with store.holding(locks.LEASE) as lease:
                batch = {each: rows[each] for each in ids}
                gone = await store.on_thread(record_and_delete, store, batch, lease)
            await store.catalogue.write(partial(_forget, {each: rows[each] for each in gone}))
        after = max(rows)


def record_and_delete(store: Store, rows: Rows, lease: Lock) -> list[bytes]:
    """Return the versions that are done. On a full disk, deleting comes first to make room."""
    record = partial(
        deletions.record,
        store.vault,
        [version_id for version_id, unless_finished in rows.items() if not unless_finished],
        expect_snapshots=bool(store.settings.snapshot_hours),
    )
    try:
        record()
    except DiskFullError:
        gone = _delete(store, rows, lease)
        try:
            record()
        except DiskFullError:
            return []  # The next batch may make room, and this one comes round again.
        return gone
    return _delete(store, rows, lease)


def _delete(store: Store, rows: Rows, lease: Lock) -> list[bytes]:
    def delete_versions(ids: list[bytes]) -> list[bytes]:
        large = store.vault.with_blobs(ids)
        gone = [each for each in ids if each not in large]
        lease.check()
        store.vault.delete_many(gone, have_blobs=False)  # Their readers need no lock.
        for batch in _batches(sorted(large), _LOCKS_AT_ONCE):
            gone += _delete_unless_being_read(store, batch, lease)
        return gone

    def delete_unless_finished(ids: list[bytes]) -> list[bytes]:
        [version_id] = ids
        lease.check()
        with contextlib.suppress(InUseError), store.locks.take(locks.making(version_id)):
            if not store.vault.has_manifest(version_id):
                store.vault.delete_blobs(version_id)
            return ids
        return []

    gone = _skipping_failures(delete_versions, [each for each in rows if not rows[each]])
    for version_id in filter(rows.get, rows):
        gone += _skipping_failures(delete_unless_finished, [version_id])
    return gone


def _delete_unless_being_read(store: Store, ids: list[bytes], lease: Lock) -> list[bytes]:
    with contextlib.ExitStack() as held:
        unread = []
        for version_id in ids:
            with contextlib.suppress(InUseError):
                held.enter_context(store.locks.take(locks.reading(version_id)))
                unread.append(version_id)
        lease.check()
        store.vault.delete_many(unread, have_blobs=True)
    return unread


def _skipping_failures(work: Callable[[list[bytes]], list[bytes]], ids: list[bytes]) -> list[bytes]:
    """Halve a batch that fails, so that one object that can't be deleted holds up no other."""
    try:
        return work(ids) if ids else []
    except OSError as error:
        if half := len(ids) // 2:
            return _skipping_failures(work, ids[:half]) + _skipping_failures(work, ids[half:])
        log.warning("Can't yet delete version %s: %s", ids[0].hex(), error)
        return []


def _batches(ids: list[bytes], size: int) -> Iterator[list[bytes]]:
    return (ids[start : start + size] for start in range(0, len(ids), size))


def _rows_after(after: bytes, db: Connection) -> Rows:
    """The next rows by id, so that a batch touches few of the store's folders."""
    ids = garbage.c.version_id
    rows = db.execute(select(garbage).where(ids > after).order_by(ids).limit(_ROWS_PER_GRACE))
    return {row.version_id: bool(row.unless_finished) for row in rows}


def _forget(gone: Rows, db: Connection) -> None:
    """Delete the rows that are done.

    If a spared version was deleted outright meanwhile, its new row stays.
    """
    ids, spared = garbage.c.version_id, [each for each in gone if gone[each]]
    db.execute(delete(garbage).where(ids.in_(gone.keys() - spared)))
    db.execute(delete(garbage).where(ids.in_(spared), garbage.c.unless_finished))
