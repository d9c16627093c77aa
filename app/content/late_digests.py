"""Works out a digest that a file's sender didn't give, by reading the file, and keeps it."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection

from app.content import checksums, digests
from app.content.checksums import Checksums
from app.content.download import Download
from app.db import versions
from app.db.versions import Version
from app.runtime.errors import StrongroomError
from app.store.store import Store

log = logging.getLogger(__name__)

_MOST_WAITING = 10_000
_AT_ONCE = 2


class LateDigests:
    """One for each process. Work that outlasts its request goes on, for the next one that asks."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._tasks: dict[tuple[bytes, str], asyncio.Task[Checksums | None]] = {}

    async def of(self, version: Version, name: str) -> Checksums:
        """The version's checksums, with that digest among them."""
        store, running = self._store, digests.Running([name])
        async with (
            Download(store, version) as download,
            contextlib.aclosing(download.read(0, version.size)) as chunks,
        ):
            async for chunk in chunks:
                await store.on_thread(running.update, chunk)
        found = download.checksums._replace(digests=download.checksums.digests | running.result())
        with contextlib.suppress(StrongroomError):  # The answer is right on a full disk too.
            await store.catalogue.write(partial(self._keep, version, found))
        return found

    async def within(
        self, seconds: float, wanted: Sequence[Version], name: str
    ) -> dict[bytes, Checksums]:
        """Those that are ready in time, by the version's id. The smallest files go first."""
        tasks = {}
        for version in sorted(wanted, key=lambda each: each.size):
            key = version.id, name
            if key not in self._tasks and len(self._tasks) < _MOST_WAITING:
                self._tasks[key] = asyncio.create_task(self._in_turn(version, name))
            if key in self._tasks:
                tasks[version.id] = self._tasks[key]
        if tasks and seconds > 0:
            await asyncio.wait(tasks.values(), timeout=seconds)
        done = {key: task for key, task in tasks.items() if task.done() and not task.cancelled()}
        return {key: found for key, task in done.items() if (found := task.result())}

    async def close(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _in_turn(self, version: Version, name: str) -> Checksums | None:
        try:
            async with self._turns:
                return await self.of(version, name)
        except (OSError, StrongroomError) as error:
            log.warning("Version %s gets no %s digest: %s", version.id.hex(), name, error)
            return None
        finally:
            del self._tasks[version.id, name]

    def _keep(self, version: Version, found: Checksums, db: Connection) -> None:
        ring = self._store.vault.ring
        if (listed := versions.with_same_content(db, version)) is not None:
            known = checksums.unseal(ring, listed) or found
            merged = known._replace(digests=known.digests | found.digests)
            sealed = merged.seal(ring, listed.file_id, listed.public_id)
            versions.CHANGE.run(db, version=listed.id, sealed_checksums=sealed)
