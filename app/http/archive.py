"""Sends a folder as a zip, made while it is sent."""

import os
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, closing
from tempfile import SpooledTemporaryFile

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from app.content.download import Download
from app.content.version_reader import Chunk, VersionReader
from app.fs import paths
from app.fs.renaming import harmless_on_windows
from app.fs.tree import Version
from app.fs.walk import Entry, Guard, walk
from app.http import zip_records
from app.http.download import disposition, send_body
from app.http.middleware import HEAD_ONLY
from app.http.zip_records import Member
from app.runtime.errors import TooLargeError
from app.store.store import Store
from app.vault.envelope import Envelopes
from offload.format import FRAME_SIZE

_DIRECTORY_BLOCK = 256 * 1024


class ZipReply(Response):
    """Its length isn't known ahead. Damage breaks the connection before the last chunk."""

    def __init__(
        self,
        store: Store,
        space_id: bytes,
        folder_id: bytes,
        name: str,
        guard: Guard,
        only: Sequence[bytes] | None = None,
        as_of: int | None = None,
    ) -> None:
        self._store = store
        self._entries = walk(store, space_id, folder_id, only, harmless_on_windows, guard, as_of)
        super().__init__(
            headers={
                "accept-ranges": "none",
                "content-disposition": disposition(f"{name}.zip", inline=False),
                "content-type": "application/zip",
                "x-accel-buffering": "no",  # Else nginx spools the plaintext to its disk.
            }
        )
        del self.headers["content-length"]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with (
            aclosing(self._entries) as entries,
            aclosing(_gathered(_zip(self._store, entries))) as chunks,
        ):
            first = await anext(chunks)
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            if scope[HEAD_ONLY] or await send_body(first, chunks, receive, send):
                await send({"type": "http.response.body"})


class _Directory:
    """A zip ends with a list of its members. A long one waits on disk, under a key of its own."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._envelopes = Envelopes(b"", {0: os.urandom(32)})
        self._file = SpooledTemporaryFile(max_size=1)  # noqa: SIM115 - Made at its first write.
        self._sealed_sizes: list[int] = []
        self._block = bytearray()
        self.count = self.size = 0

    async def add(self, entry: bytes) -> None:
        self._block += entry
        self.count += 1
        self.size += len(entry)
        if len(self._block) >= _DIRECTORY_BLOCK:
            await self._store.on_thread(self._put_away)

    async def blocks(self) -> AsyncIterator[bytes]:
        offset = 0
        for size in self._sealed_sizes:
            yield await self._store.on_thread(self._take_back, offset, size)
            offset += size
        yield bytes(self._block)

    def close(self) -> None:
        self._store.on_thread(self._file.close)

    def _put_away(self) -> None:
        sealed = self._envelopes.seal("path", b"", bytes(self._block))
        self._file.write(sealed)
        self._sealed_sizes.append(len(sealed))
        self._block.clear()

    def _take_back(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._envelopes.open("path", b"", self._file.read(size))


async def _zip(store: Store, entries: AsyncIterator[Entry]) -> AsyncGenerator[Chunk, None]:
    offset = 0
    with closing(_Directory(store)) as directory:
        async for path, node in entries:
            version = node.version
            name = (paths.as_text(path) + ("" if version else "/")).encode()
            if len(name) > zip_records.LONGEST_NAME:
                raise TooLargeError("A path is too long for a zip.")
            crc32, content = await _crc_and_small_content(store, version) if version else (0, b"")
            member = Member(name, node.modified_at, version.size if version else 0, crc32)
            header = zip_records.local_header(member)
            yield header + content
            if version and len(content) < version.size:
                async with (
                    Download(store, version) as download,
                    aclosing(download.read(0, version.size)) as chunks,
                ):
                    async for chunk in chunks:
                        yield chunk
            await directory.add(zip_records.directory_entry(member, offset))
            offset += len(header) + member.size
        async for block in directory.blocks():
            yield block
        yield zip_records.ending(directory.count, offset, offset + directory.size)


async def _crc_and_small_content(store: Store, version: Version) -> tuple[int, bytes]:
    """A small file lies in its manifest, which would otherwise be read twice."""
    if version.size > FRAME_SIZE:
        return await store.on_thread(_recorded_crc, store, version), b""
    async with Download(store, version) as download:
        content = b"".join([chunk async for chunk in download.read(0, version.size)])
    return zlib.crc32(content), content


def _recorded_crc(store: Store, version: Version) -> int:
    """`Download` checks each blob against its part of this."""
    with closing(VersionReader(store, version, None)) as reader:
        return reader.manifest.crc32


async def _gathered(chunks: AsyncGenerator[Chunk, None]) -> AsyncGenerator[Chunk, None]:
    """Join small chunks, so that a thousand small files aren't a thousand packets."""
    held = bytearray()
    async with aclosing(chunks):
        async for chunk in chunks:
            if not held and len(chunk) >= FRAME_SIZE:
                yield chunk
                continue
            held += chunk
            if len(held) >= FRAME_SIZE:
                yield bytes(held)
                held.clear()
    if held:
        yield bytes(held)
