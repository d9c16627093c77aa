"""Digests of content, in base64 under their names in RFC 9530."""

import asyncio
import base64
import hashlib
from collections.abc import Callable, Iterable, Sequence

from app.store.store import Store
from offload.format import Buffer

ALGORITHMS = {"md5": "md5", "sha": "sha1", "sha-256": "sha256", "sha-512": "sha512"}
"""The name that hashlib has for each."""
_BATCH_BYTES = 256 << 10
_MOST_CHUNKS = 256


class Running:
    def __init__(self, names: Iterable[str]) -> None:
        self._hashes = {
            name: hashlib.new(ALGORITHMS[name], usedforsecurity=False) for name in names
        }

    def update(self, chunk: Buffer) -> None:
        for each in self._hashes.values():
            each.update(chunk)

    def result(self) -> dict[str, str]:
        return {
            name: base64.b64encode(each.digest()).decode() for name, each in self._hashes.items()
        }


def of(chunks: Iterable[Buffer], names: Iterable[str]) -> dict[str, str]:
    running = Running(names)
    for chunk in chunks:
        running.update(chunk)
    return running.result()


class Beside:
    """Feeds hashes on threads, one batch behind, while the caller goes on with the same chunks.

    MD5 is far slower than the cipher, and can't be split up. So at least it runs alongside.
    """

    def __init__(self, store: Store, updates: Sequence[Callable[[Buffer], object]]) -> None:
        self._store = store
        self._updates = updates
        self._batch: list[Buffer] = []
        self._size = 0
        self._running: list[asyncio.Future[None]] = []

    async def add(self, chunk: Buffer) -> None:
        self._batch.append(chunk)
        self._size += len(chunk)
        if self._size >= _BATCH_BYTES or len(self._batch) >= _MOST_CHUNKS:
            await self._catch_up()
            self._running = [
                self._store.on_thread(_feed, each, self._batch) for each in self._updates
            ]
            self._batch, self._size = [], 0

    async def finish(self) -> None:
        await self._catch_up()
        for update in self._updates:
            _feed(update, self._batch)

    async def _catch_up(self) -> None:
        for each in self._running:
            await each


def _feed(update: Callable[[Buffer], object], chunks: Sequence[Buffer]) -> None:
    for chunk in chunks:
        update(chunk)
