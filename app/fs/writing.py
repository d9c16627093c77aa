"""Writes whole files from streams: one, or many that appear together."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, TypeVar

from app.access.rights import Right
from app.content import checksums, ciphers
from app.content.blob_writer import BlobWriter
from app.content.download import Download
from app.db.catalogue import was_refused
from app.fs import paths, staging
from app.fs.context import Context
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.preconditions import NONE, Precondition, check_id
from app.fs.staging import NewVersion, Preflight, Staged, Stored, Target, Then
from app.fs.tree import Tree
from app.runtime.errors import (
    InvalidNameError,
    InvalidRequestError,
    StrongroomError,
    UnavailableError,
)
from app.runtime.ids import new_id, next_to
from app.store.store import Store
from offload import new_key
from offload.devices.contract import Kind
from offload.format import Buffer
from offload.suites import SUITES

log = logging.getLogger(__name__)

T = TypeVar("T")

MOST_NAMES = 5000
"""In all the paths of one batch. Each may be a row in the commit, which others wait for."""


@dataclass(frozen=True, slots=True)
class Content:
    """The bytes of a new version, and how they are to be stored."""

    chunks: AsyncIterable[Buffer]
    declared_size: int = 0
    digests: dict[str, str] = field(default_factory=dict)
    """Those that `chunks` checks. Its iteration must raise unless all of them match."""
    cipher: str | None = None
    device: Kind | None = None
    modified_at: int | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    """More of the manifest's. These and the digests are read only once `chunks` has ended."""


@contextlib.asynccontextmanager
async def content_of(store: Store, file: Item) -> AsyncIterator[Content]:
    """A stored file's content, time and attributes, to be written again under a new key."""
    assert file.version is not None
    cipher: str | None = file.version.cipher
    if SUITES[file.version.cipher] not in ciphers.allowed(store.settings):
        cipher = None
    async with (
        Download(store, file.version) as download,
        contextlib.aclosing(download.read(0, file.size)) as chunks,
    ):
        first = await anext(chunks)  # A download knows its digests after its first chunk.

        async def content() -> AsyncIterator[Buffer]:
            yield first
            async for chunk in chunks:
                yield chunk

        known = checksums.unseal(store.vault.ring, file.version) or download.checksums
        fields = {"attributes": known.attributes}
        yield Content(content(), file.size, known.digests, cipher, None, file.modified_at, fields)


class Stage:
    """Holds staged versions, and deletes their objects at its end unless they may have rows."""

    def __init__(self, context: Context) -> None:
        self.staged: list[Staged] = []
        self._context = context
        self._size = 0
        self._writers: dict[bytes, BlobWriter] = {}
        self._device: Kind | None = None
        self._may_have_rows = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._writers and not self._may_have_rows:
            size = sum(writer.size for writer in self._writers.values())
            await asyncio.shield(self._context.store.step(self._device, size, self._discard))

    async def add(self, target: Target, content: Content) -> None:
        """What can be refused early is, before the content is read."""
        context = self._context
        preflight = await context.read(partial(staging.preflight, context, target), Right.ADD)
        await self.add_checked(preflight, content)

    async def add_checked(self, preflight: Preflight, content: Content) -> None:
        context, store, device = self._context, self._context.store, content.device
        suite, self._device = ciphers.choose(store.settings, content.cipher), device
        if not self.staged:  # Once begun, an upload falls back to the CPU.
            ciphers.require_device(store, suite, device)

        def check_size(size: int) -> None:
            staging.check_size(store.settings, preflight.allowance, size, self._size + size)

        check_size(size := content.declared_size)
        version_id = next_to(self.staged[0].new.id, new_id()) if self.staged else new_id()
        about = content.modified_at, content.digests, content.fields
        new = NewVersion(version_id, new_key(), suite.name, *about)
        writer = self._writers[new.id] = BlobWriter(
            store, new.id, new.file_key, suite, device, may_embed=True, expected_size=size
        )
        rest = await writer.pump(content.chunks, check_size)

        def finish() -> Staged:
            with writer.lock:  # A discard must not come between the blob and its manifest.
                written = writer.finish(rest)
                return Staged(context, new, preflight, [written], writer.take_embedded())

        self.staged.append(await store.step(device, writer.size, finish))
        self._size += writer.size

    async def commit(self, transaction: Callable[[], Awaitable[T]]) -> T:
        """Run the transaction that gives the staged versions their rows."""
        self._may_have_rows = True
        try:
            return await transaction()
        except StrongroomError as error:
            self._may_have_rows = not was_refused(error)
            raise

    def _discard(self) -> None:
        for version_id, writer in self._writers.items():
            try:
                with writer.lock:
                    writer.discard()
                    self._context.store.vault.delete(version_id)
            except (OSError, UnavailableError) as error:
                log.warning("Unfinished version %s stays in the store: %s", version_id.hex(), error)


async def write(
    context: Context, target: Target, content: Content, then: Then | None = None
) -> Stored:
    paths.check_limits(target.path, context.store.settings)
    async with Stage(context) as stage:
        await stage.add(target, content)
        [stored] = await stage.commit(partial(staging.commit, context, stage.staged, None, then))
    return stored


async def write_many(
    context: Context,
    folder: TreePath,
    files: AsyncIterable[tuple[TreePath, Content]],
    precondition: Precondition = NONE,
    folder_id: bytes | None = None,
) -> list[Stored]:
    """All appear together, or none does. The precondition is about each of the files."""

    def hold_folder(tree: Tree) -> tuple[bytes, int]:
        found, missing = tree.descend(tree.root, folder)
        check_id("item_id", folder_id, None if missing else found)
        return found.id, len(folder) - len(missing)

    def require_folder(tree: Tree) -> None:
        check_id("item_id", folder_id, tree.locate(held[0]))

    held, names = await context.read(hold_folder, Right.ADD), 0
    async with Stage(context) as stage:
        async for path, content in files:
            if not path:
                raise InvalidNameError("A name is needed.")
            paths.check_limits(folder + path, context.store.settings)
            names += len(folder + path)
            if stage.staged and names > MOST_NAMES:
                raise InvalidRequestError(
                    f"The paths have over {MOST_NAMES} names. Send fewer files."
                )
            await stage.add(Target(folder + path, precondition, *held), content)
        return await stage.commit(partial(staging.commit, context, stage.staged, require_folder))
