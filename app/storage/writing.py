"""The one write path: body -> batches -> blob -> manifest -> row -> reply.

Each step is durable before the next begins, so a row never points at what a crash could lose.
"""

import asyncio
import logging
from collections.abc import AsyncIterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

from app.errors import (
    ConflictError,
    InvalidRequestError,
    LimitError,
    StrongroomError,
    UnavailableError,
)
from app.storage import ciphers, paths, spaces, versions
from app.storage.pacing import Pace
from app.storage.paths import TreePath
from app.storage.schema import new_id
from app.storage.sender import Sender
from app.storage.spaces import Usage
from app.storage.store import Store
from app.storage.tree import Tree, Version
from app.storage.version_writer import VersionWriter
from app.storage.versions import Condition, unconditional
from offload.devices.contract import Kind
from offload.format import Buffer
from offload.suites import Suite

log = logging.getLogger(__name__)

_MOST_PIECES = 256
"""In a batch. A client that sends single bytes would otherwise cost an object for each."""
_PUBLISH_ATTEMPTS = 10
_MOST_NAMES = 5000
"""In all the paths of one upload. Each is a query or a row in the commit, which others wait for."""


class Published(NamedTuple):
    path: TreePath
    version: Version
    created: bool


@dataclass(slots=True)
class _Staged:
    path: TreePath
    condition: Condition
    writer: VersionWriter
    version: Version
    expects_new_file: bool


class _OtherFileError(Exception):
    """Paths changed hands during the upload. Holds the file now at each, by the version's id."""

    def __init__(self, files: dict[bytes, bytes | None]) -> None:
        self.files = files


class Upload:
    """One or more files that appear together, at `publish`, or not at all."""

    def __init__(self, store: Store, sender: Sender) -> None:
        self._store = store
        self._space_id = sender.space_id
        self._author_id = sender.id
        self._staged: list[_Staged] = []
        self._staged_size = 0
        self._writers: list[VersionWriter] = []
        self._may_have_rows = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._writers and not self._may_have_rows:
            await asyncio.shield(self._store.on_thread_for(self._writers[-1].kind, self._discard))

    async def add(
        self,
        path: TreePath,
        body: AsyncIterable[Buffer],
        suite: Suite,
        *,
        kind: Kind | None = None,
        declared_size: int = 0,
        condition: Condition = unconditional,
    ) -> None:
        """Store one file's objects. What can be refused early is, before the body is read."""
        paths.check_limits(path, self._store.settings)
        if self._staged and sum(len(each.path) for each in self._staged) + len(path) > _MOST_NAMES:
            raise InvalidRequestError(f"The paths have over {_MOST_NAMES} names. Send fewer files.")
        if not self._staged:  # Once begun, an upload falls back to the CPU.
            ciphers.require_device(self._store, suite, kind)
        current, usage = await self._store.read(self._space_id, partial(_look, path))
        condition(current)
        self._check_size(declared_size, usage)

        writer = VersionWriter(self._store, suite, kind)
        self._writers.append(writer)
        rest = await self._pump(body, writer, usage)
        file_id = current.file_id if current else new_id()
        version = await self._store.on_thread_for(
            kind, writer.finish, rest, self._space_id, path, file_id
        )
        self._staged.append(_Staged(path, condition, writer, version, current is None))
        self._staged_size += version.size

    async def publish(self) -> list[Published]:
        for _ in range(_PUBLISH_ATTEMPTS):
            self._may_have_rows = True
            try:
                return await self._store.write(self._space_id, self._record)
            except _OtherFileError as changed:
                self._may_have_rows = False
                await self._reassign(changed.files)
            except StrongroomError as error:
                self._may_have_rows = isinstance(error, UnavailableError)
                raise
        raise ConflictError("Other requests kept moving or deleting this path. Try again.")

    async def _pump(
        self, body: AsyncIterable[Buffer], writer: VersionWriter, usage: Usage
    ) -> list[Buffer]:
        """Write the body, each batch while the next arrives, and return what is left at its end."""
        pieces: list[Buffer] = []
        held = size = 0
        writing: asyncio.Future[None] | None = None
        try:
            with Pace(self._store.memory) as pace:
                async for piece in body:
                    pieces.append(piece)
                    held += len(piece)
                    size += len(piece)
                    self._check_size(size, usage)
                    if held >= pace.size or len(pieces) >= _MOST_PIECES:
                        if writing is not None:
                            await writing
                        writing = self._store.on_thread_for(writer.kind, writer.write, pieces)
                        pieces, held = [], 0
                        pace.advance()
                if writing is not None:
                    await writing
        finally:
            if writing is not None:
                writing.cancel()  # Also marks its own failure, if any, as seen.
        return pieces

    def _check_size(self, size: int, usage: Usage) -> None:
        if size > self._store.settings.max_file_size:
            raise LimitError("The file", self._store.settings.max_file_size, "MAX_FILE_SIZE")
        usage.check_room(self._staged_size + size)

    def _record(self, tree: Tree) -> list[Published]:
        published = []
        changed: dict[bytes, bytes | None] = {}
        for staged in self._staged:
            current, version = tree.file_to_replace(staged.path), staged.version
            staged.condition(current)
            staged.writer.check_devices()
            found = current.file_id if current else None
            if found == (None if staged.expects_new_file else version.file_id):
                versions.add(tree, staged.path, version, self._author_id, first=current is None)
                published.append(Published(staged.path, version, current is None))
            else:
                changed[version.id] = found
        if changed:
            raise _OtherFileError(changed)
        return published

    async def _reassign(self, files: dict[bytes, bytes | None]) -> None:
        """A manifest names its file, and must be right before its row is there."""
        for staged in self._staged:
            if staged.version.id in files:
                found = files[staged.version.id]
                staged.expects_new_file = found is None
                staged.version = replace(staged.version, file_id=found or new_id())
                await self._store.on_thread(staged.writer.reassign, staged.version.file_id)

    def _discard(self) -> None:
        for writer in self._writers:
            try:
                writer.discard()
            except OSError as error:
                log.warning("Unfinished version %s stays on disk: %s", writer.id.hex(), error)


def _look(path: TreePath, tree: Tree) -> tuple[Version | None, Usage]:
    return tree.file_to_replace(path), spaces.usage(tree.db, tree.space_id)
