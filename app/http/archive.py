"""Sends a folder as a zip, made while it is sent."""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, closing
from itertools import count
from tempfile import SpooledTemporaryFile

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from app.content.version_reader import Chunk
from app.fs import paths
from app.fs.paths import TreePath
from app.fs.reading import OpenFolder
from app.fs.renaming import harmless_on_windows, tagged
from app.fs.walk import Entry
from app.http import zip_records
from app.http.download import disposition, send_body
from app.http.middleware import HEAD_ONLY
from app.http.zip_records import Member
from app.runtime.errors import TooLargeError
from app.store.store import Store
from app.vault.envelope import Envelopes
from offload.format import FRAME_SIZE

TOP_FOLDER_NAME = "files"
_DIRECTORY_BLOCK = 256 * 1024
_LONGEST_NAME = 255
_MOST_COMPARED = 100_000
"""Names of one folder that are remembered, to find those that differ only in case."""


class ZipReply(Response):
    """A zip of unknown length. Damage breaks the connection before the last chunk."""

    def __init__(
        self,
        folder: OpenFolder,
        name: str,
        as_of: int | None = None,
        others: Sequence[OpenFolder] = (),
    ) -> None:
        """What `others` of the same mount hold goes at the zip's top too."""
        self._folder = folder
        self._entries = _kept_apart([folder, *others], as_of)
        super().__init__(
            headers={
                "accept-ranges": "none",
                "content-disposition": disposition(f"{name or TOP_FOLDER_NAME}.zip", inline=False),
                "content-type": "application/zip",
                "x-accel-buffering": "no",  # Otherwise nginx spools the plaintext to its disk.
            }
        )
        del self.headers["content-length"]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with (
            aclosing(self._entries) as entries,
            aclosing(_gathered(_zip(self._folder, entries))) as chunks,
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


async def _kept_apart(
    folders: Sequence[OpenFolder], as_of: int | None
) -> AsyncGenerator[Entry, None]:
    """A name that a disk which ignores case would take for an earlier one gets its item's id."""
    # For each folder on the way: its path as it is walked, its path in the zip, and its names.
    branch: list[tuple[TreePath, TreePath, set[int]]] = [((), (), set())]
    for folder in folders:
        del branch[1:]
        async with aclosing(folder.walk(harmless_on_windows, as_of)) as entries:
            async for path, item in entries:
                while path[:-1][: len(branch[-1][0])] != branch[-1][0]:
                    branch.pop()
                (above, shown_above, names), name = branch[-1], path[-1]
                tags = (f"~{item.id.hex()}{f'-{n}' if n > 1 else ''}" for n in count(1))
                while (key := hash((path[len(above) : -1], name.casefold()))) in names:
                    name = tagged(path[-1], next(tags), _LONGEST_NAME)
                if len(names) < _MOST_COMPARED:
                    names.add(key)
                shown = (*shown_above, *path[len(above) : -1], name)
                if item.is_folder:
                    branch.append((path, shown, set()))
                yield Entry(shown, item)


async def _zip(folder: OpenFolder, entries: AsyncIterator[Entry]) -> AsyncGenerator[Chunk, None]:
    offset = 0
    with closing(_Directory(folder.store)) as directory:
        async for path, item in entries:
            name = (paths.as_text(path) + ("/" if item.is_folder else "")).encode()
            if len(name) > zip_records.LONGEST_NAME:
                raise TooLargeError("A path is too long for a zip.")
            member = Member(name, item.modified_at, 0, 0)
            if item.is_folder:
                yield (header := zip_records.local_header(member))
            else:
                async with (
                    folder.open(item) as download,
                    aclosing(download.read(0, item.size)) as chunks,
                ):
                    first = await anext(chunks)  # Now the CRC that its manifest records is known.
                    member = Member(name, item.modified_at, item.size, download.checksums.crc32)
                    yield (header := zip_records.local_header(member))
                    yield first
                    async for chunk in chunks:
                        yield chunk
            await directory.add(zip_records.directory_entry(member, offset))
            offset += len(header) + member.size
        async for block in directory.blocks():
            yield block
        yield zip_records.ending(directory.count, offset, offset + directory.size)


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
