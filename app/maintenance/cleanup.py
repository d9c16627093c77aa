"""Carries out recorded deletions, and removes what is left of uploads that a crash cut off.

It never removes an object just because the catalogue doesn't know it: the catalogue may be an old
backup.
"""

import asyncio
import contextlib
import logging
from functools import partial

from app.db.locks import InUseError
from app.fs.retention import Retention
from app.maintenance import garbage, orphans
from app.runtime.errors import StrongroomError
from app.store import revocation_records
from app.store.store import Store

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 10


async def run_forever(store: Store) -> None:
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
                pass  # Another process is doing this, or a backup or rotation has the lease.
            except (OSError, StrongroomError) as error:
                log.warning("Clean-up will be tried again: %s", error)
            except Exception:
                log.exception("Clean-up failed, and will be tried again.")
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(store.garbage_waiting.wait(), _INTERVAL_SECONDS)


async def _collect_garbage(store: Store) -> None:
    try:
        await store.on_thread(orphans.free, store)
    finally:
        await garbage.collect(store)
