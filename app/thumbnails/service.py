"""Gives a version's thumbnail: the stored one, or else a new one, which is then stored."""

import asyncio
import contextlib
import logging
import os
import struct
from collections.abc import Iterator
from functools import partial
from weakref import WeakValueDictionary

from app.content.version_reader import Chunk, VersionReader
from app.db.versions import Version
from app.fs.item import Item
from app.runtime.clock import SECOND, now
from app.runtime.errors import NotFoundError, StrongroomError, UnavailableError
from app.runtime.threads import Threads
from app.store.store import Store
from app.thumbnails import kinds
from app.thumbnails.decoders import DecoderLostError, Decoders, Job, UnreadableError
from app.vault import thumbnails
from app.vault.manifest import Manifest
from offload.devices.contract import BATCH_FRAMES

log = logging.getLogger(__name__)

_FOR_EACH_ACTOR = min((os.cpu_count() or 1) + 1, 4)
"""Jobs at once. It is one more than the cores, since a job also waits for the store."""
_AT_ONCE = _FOR_EACH_ACTOR + 1
"""So one actor's slow files never hold every thread."""
_RESTS = tuple(seconds * SECOND for seconds in (60, 3600, 24 * 3600, 30 * 24 * 3600))
"""After each failure in turn. A library that is short of memory or threads blames the file."""
_FAILURES = struct.Struct(">QB")
"""The time until which a decoder isn't tried again, and how many rests it has had."""
_SPARE_BYTES = 64 << 10
"""Thumbnails count against no quota, so one that outgrows its file by more than this isn't kept."""


class NoThumbnailError(NotFoundError):
    code = "no_thumbnail"


def has_thumbnail(item: Item) -> bool:
    """As far as its name and size tell."""
    return not item.is_folder and item.size > 0 and kinds.decoder_for(item.name) is not None


class Thumbnails:
    """One for each process. The caller checks the right to read the file."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._decoders = Decoders()
        self._threads = Threads(_AT_ONCE, "thumbnail")
        self._free = asyncio.Semaphore(_AT_ONCE)
        self._turns: WeakValueDictionary[bytes, asyncio.Semaphore] = WeakValueDictionary()
        self._making: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()

    def close(self) -> None:
        self._decoders.close()
        self._threads.close()

    async def find(self, file: Item, size: int) -> bytes | None:
        """None if it has yet to be made."""
        version, job = _job_for(file, size)

        def look() -> bytes | None:
            with contextlib.closing(VersionReader(self._store, version, None)) as reader:
                return self._stored(reader.manifest, job)

        return await self._store.step(None, 0, look, syncs=False)

    async def make(self, file: Item, size: int, actor_id: bytes) -> bytes:
        """An actor has only a few jobs in the queue, so one who asks for thousands delays nobody.

        Cancelling gives up a job that has not begun. One that has keeps its place to its end.
        """
        version, job = _job_for(file, size)
        async with (
            self._turns.setdefault(actor_id, asyncio.Semaphore(_FOR_EACH_ACTOR)),
            self._making.setdefault(version.id, asyncio.Lock()),
            self._free,
        ):
            making = self._threads.start(partial(self._make, version, job))
            try:
                return await asyncio.shield(making)
            finally:
                await asyncio.gather(making, return_exceptions=True)

    def _stored(self, manifest: Manifest, job: Job) -> bytes | None:
        if found := thumbnails.get(self._store.vault.objects, manifest, str(job.size)):
            return found
        if self._failures(manifest, job)[0] > now():
            raise _unreadable()
        return None

    def _failures(self, manifest: Manifest, job: Job) -> tuple[int, ...]:
        found = thumbnails.get(self._store.vault.objects, manifest, _failure(job))
        return _FAILURES.unpack(found) if found else (0, 0)

    def _rest(self, manifest: Manifest, job: Job) -> None:
        rests = min(self._failures(manifest, job)[1] + 1, len(_RESTS))
        self._keep(manifest, _failure(job), _FAILURES.pack(now() + _RESTS[rests - 1], rests))

    def _make(self, version: Version, job: Job) -> bytes:
        with contextlib.closing(VersionReader(self._store, version, None)) as reader:
            manifest = reader.manifest
            if found := self._stored(manifest, job):
                return found
            try:
                made = self._decoders.decode(job, partial(_chunks, reader))
            except (UnreadableError, DecoderLostError) as error:
                if self._decoders.is_closed:
                    raise UnavailableError("The server is stopping.") from None
                if isinstance(error, DecoderLostError):
                    log.warning("The decoder of version %s was lost.", version.id.hex())
                self._rest(manifest, job)
                raise _unreadable() from None
            if len(made) <= job.length + _SPARE_BYTES:
                self._keep(manifest, str(job.size), made)
            return made

    def _keep(self, manifest: Manifest, name: str, data: bytes) -> None:
        """Reads go on when the disk is full. A small version may have been purged meanwhile."""
        vault = self._store.vault
        try:
            thumbnails.put(vault.objects, manifest, name, data)
            if not vault.has_manifest(manifest.id):
                thumbnails.delete(vault.objects, [manifest.id])
        except (OSError, StrongroomError) as error:
            log.warning("A thumbnail of version %s is not kept: %s", manifest.id.hex(), error)


def _job_for(file: Item, size: int) -> tuple[Version, Job]:
    decoder = kinds.decoder_for(file.name)
    if decoder is None or file.version is None or not file.size:
        raise NoThumbnailError("This kind of file has no thumbnail.")
    return file.version, Job(decoder, file.size, size)


def _failure(job: Job) -> str:
    """The name of the record that holds this decoder's `_FAILURES`."""
    return f"no-{job.decoder}"


def _chunks(reader: VersionReader, start: int, stop: int) -> Iterator[Chunk]:
    for step in reader.steps(start, stop, lambda: BATCH_FRAMES):
        yield from step


def _unreadable() -> NoThumbnailError:
    return NoThumbnailError(
        "No picture could be made of this file. It may be broken, or too large."
    )
