"""The one read path: row -> manifest -> blob -> checked batches, each while the last is sent."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Generator
from functools import partial
from typing import Self

from app.content import ciphers
from app.content.checksums import Checksums
from app.content.version_reader import Chunk, VersionReader
from app.db.versions import Version
from app.store.pacing import StepSize
from app.store.store import Store
from offload.devices.contract import Kind
from offload.format import FRAME_SIZE
from offload.suites import SUITES


class Download:
    """One version, which stays the same and stays readable whatever happens to its file."""

    def __init__(self, store: Store, version: Version, kind: Kind | None = None) -> None:
        ciphers.require_device(store, SUITES[version.cipher], kind)
        self._store = store
        self._version = version
        self._kind = kind
        self.is_small = version.size <= FRAME_SIZE
        self._reader: VersionReader | None = None
        self._steps: Generator[list[Chunk], None, None] | None = None
        self.checksums = Checksums(0, {})
        """The whole content's checksums, valid once a read has given its first chunk."""
        self._closed = False
        self._is_at_rest = True
        """Whether no lock or file is held and no thread is at work, so nothing needs closing."""
        self._lock = threading.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self._is_at_rest:
            await asyncio.shield(self._store.step(self._kind, 0, self._close, syncs=False))

    def whole(self) -> asyncio.Future[Chunk]:
        """For a small version. It leaves nothing open."""
        return self._store.step(self._kind, 0, self.whole_now, syncs=False)

    def whole_now(self) -> Chunk:
        reader = VersionReader(self._store, self._version, self._kind)
        self.checksums = Checksums.of(reader.manifest)
        return reader.whole()

    async def read(self, start: int, stop: int) -> AsyncGenerator[Chunk, None]:
        """Yield at least one chunk, or raise `DamagedError`. One range is read at a time."""
        if self.is_small:
            yield (await self.whole())[start:stop]
            return
        with StepSize(self._store.memory) as step_size:
            self._is_at_rest, step = False, partial(self._store.step, self._kind, syncs=False)
            coming: asyncio.Future[list[Chunk]] | None
            coming = step(step_size.nbytes, partial(self._begin, start, stop, step_size))
            try:
                more = True
                while more:
                    chunks = await (coming or step(step_size.nbytes, self._next))
                    start += sum(map(len, chunks))
                    if more := start < stop:
                        step_size.advance()
                        # Reading ahead for a slow client would only double what it holds.
                        coming = (
                            step(step_size.nbytes, self._next) if step_size.frames > 1 else None
                        )
                    while chunks:
                        yield chunks.pop(0)
            finally:
                if coming is not None:
                    coming.cancel()

    def _begin(self, start: int, stop: int, step_size: StepSize) -> list[Chunk]:
        with self._lock:
            if not self._closed:
                if self._reader is None:
                    self._reader = VersionReader(self._store, self._version, self._kind)
                    self.checksums = Checksums.of(self._reader.manifest)
                self._steps = self._reader.steps(start, stop, lambda: step_size.frames)
        return self._next()

    def _next(self) -> list[Chunk]:
        with self._lock:
            chunks = None if self._steps is None else next(self._steps, None)
            if chunks is None:
                raise ValueError("The download was read past its end, or after it was closed.")
            return chunks

    def _close(self) -> None:
        with self._lock:
            self._closed = True
            if self._steps is not None:
                self._steps.close()
            if self._reader is not None:
                self._reader.close()
