"""Carries out recorded deletions, and removes the drafts of uploads that a crash cut off.

It never removes an object just because the catalogue doesn't know it: the catalogue may be an old
backup.
"""

import asyncio
import contextlib
import logging
from functools import partial

from sqlalchemy import Connection, delete, select

from app.db import locks
from app.db.locks import InUseError, Lock
from app.db.schema import garbage
from app.fs.retention import Retention
from app.runtime.errors import DiskFullError, StrongroomError
from app.store import deletions, revocation_records
from app.store.store import Store

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 10
_GRACE_SECONDS = 1
"""For a download that has found its row and not yet opened its manifest."""
_AT_ONCE = 200


async def keep_tidy(store: Store) -> None:
    async def sweep_drafts() -> None:
        await store.on_thread(store.vault.objects.remove_dead_drafts)

    async def store_revocations() -> None:
        await store.on_thread(revocation_records.store_waiting, store.catalogue, store.vault)

    retention = Retention(store)

    async def retain() -> None:
        async with store.holding("retention"):
            await retention.apply()

    while True:
        store.garbage_waiting.clear()
        for chore in (store_revocations, sweep_drafts, partial(_collect_garbage, store), retain):
            try:
                await chore()
            except InUseError:
                pass  # Another process is at it, or a backup or rotation has the lease.
            except (OSError, StrongroomError) as error:
                log.warning("Clean-up will be tried again: %s", error)
            except Exception:
                log.exception("Clean-up failed, and will be tried again.")
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(store.garbage_waiting.wait(), _INTERVAL_SECONDS)


async def _collect_garbage(store: Store) -> None:
    after = b""
    while doomed := await store.catalogue.read(partial(_recorded, after)):
        await asyncio.sleep(_GRACE_SECONDS)
        async with store.holding(locks.LEASE) as lease:
            gone = await store.on_thread(_delete_objects, store, doomed, lease)
        await store.catalogue.write(partial(_forget, {each: doomed[each] for each in gone}))
        after = max(doomed)


def _recorded(after: bytes, db: Connection) -> dict[bytes, bool]:
    """Each version, and whether a manifest spares it."""
    ids = garbage.c.version_id
    rows = db.execute(select(garbage).where(ids > after).order_by(ids).limit(_AT_ONCE))
    return {row.version_id: bool(row.unless_finished) for row in rows}


def _delete_objects(store: Store, doomed: dict[bytes, bool], lease: Lock) -> list[bytes]:
    """The deletion is recorded in the store first, unless only deleting makes room for that."""
    record = partial(
        deletions.record,
        store.vault,
        [version_id for version_id, unless_finished in doomed.items() if not unless_finished],
        expect_snapshots=bool(store.settings.snapshot_hours),
    )
    try:
        record()
    except DiskFullError:
        gone = _delete_each(store, doomed, lease)
        try:
            record()
        except DiskFullError:
            return []  # The next batch may make room, and this one comes round again.
        return gone
    return _delete_each(store, doomed, lease)


def _delete_each(store: Store, doomed: dict[bytes, bool], lease: Lock) -> list[bytes]:
    gone = []
    for version_id, unless_finished in doomed.items():
        lease.check()
        try:
            if not unless_finished:
                with store.locks.take(locks.reading(version_id)):
                    store.vault.delete(version_id)
            else:
                with store.locks.take(locks.making(version_id)):
                    if not store.vault.has_manifest(version_id):
                        store.vault.delete_blobs(version_id)
        except InUseError:
            continue
        except OSError as error:
            log.warning("Can't yet delete version %s: %s", version_id.hex(), error)
        else:
            gone.append(version_id)
    return gone


def _forget(gone: dict[bytes, bool], db: Connection) -> None:
    """One that its manifest spared may have been doomed outright since."""
    ids, spared = garbage.c.version_id, [each for each in gone if gone[each]]
    db.execute(delete(garbage).where(ids.in_(gone.keys() - spared)))
    db.execute(delete(garbage).where(ids.in_(spared), garbage.c.unless_finished))
