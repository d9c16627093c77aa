"""Writes whole files from streams: one, or many that appear together."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, TypeVar

from app.access.rights import Right
from app.content import checksums, ciphers
from app.content.blob_writer import EMBEDDED_UP_TO, BlobWriter, Written, seal_embedded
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
from app.runtime.ids import clustered_id
from app.store.store import Store
from app.vault.manifest import Manifest
from offload import new_key
from offload.devices.contract import Kind
from offload.format import Buffer
from offload.suites import SUITES

log = logging.getLogger(__name__)

T = TypeVar("T")

MOST_NAMES = 5000
"""In all the paths of one batch. Each may be a row in the commit, which others wait for."""
_MOST_HELD, _MOST_WRITING = 256 << 10, 16
"""Of one request's manifests, at a time. Other accounts' uploads queue behind them."""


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
    """Holds staged versions, and deletes their objects at its end unless they may have rows.

    A file's manifest is written while the next files arrive. `commit` waits for them all.
    """

    def __init__(self, context: Context) -> None:
        self.staged: list[Staged] = []
        self._context = context
        self._size = 0
        self._writers: dict[bytes, BlobWriter] = {}
        self._writing: list[asyncio.Future[None]] = []
        self._held = 0
        """The bytes that wait in memory for `_writing`."""
        self._device: Kind | None = None
        self._may_have_rows = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.staged and not self._may_have_rows:
            await asyncio.shield(self._discard())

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

        check_size(content.declared_size)
        about = content.modified_at, content.digests, content.fields
        new = NewVersion(clustered_id(), new_key(), suite.name, *about)
        staged = Staged(context, new, preflight)
        small, chunks = await _read_if_small(content.chunks, check_size)
        self.staged.append(staged)
        seal: Callable[[], tuple[Written, bytes]]
        if small is not None:
            size = len(small)
            seal = partial(seal_embedded, store, new.file_key, suite, device, small)
        else:
            writer = self._writers[new.id] = BlobWriter(
                store,
                new.id,
                new.file_key,
                suite,
                device,
                is_whole_version=True,
                expected_size=content.declared_size,
            )
            rest = await writer.pump(chunks, check_size)
            size, seal = writer.size, lambda: (writer.finish(rest), b"")
        self._size += size
        self._held += size

        def describe() -> Manifest:
            written, tail = seal()
            return staged.describe([written], tail)

        self._writing.append(store.put_manifest(device, size, describe))
        if self._held >= _MOST_HELD or len(self._writing) >= _MOST_WRITING or small is None:
            await self._catch_up()

    async def commit(self, transaction: Callable[[], Awaitable[T]]) -> T:
        """Run the transaction that gives the staged versions their rows."""
        await self._catch_up()
        self._may_have_rows = True
        try:
            return await transaction()
        except StrongroomError as error:
            self._may_have_rows = not was_refused(error)
            raise

    async def _catch_up(self) -> None:
        """The futures outlive a cancellation, so that `_discard` can wait for their work."""
        for each in reversed(self._writing):
            await asyncio.shield(each)
        self._writing, self._held = [], 0

    async def _discard(self) -> None:
        await asyncio.gather(*self._writing, return_exceptions=True)
        size = self._size + sum(writer.size for writer in self._writers.values())
        await self._context.store.step(self._device, size, self._delete_objects)

    def _delete_objects(self) -> None:
        for version_id in (each.new.id for each in self.staged):
            try:
                if writer := self._writers.get(version_id):
                    writer.discard()
                self._context.store.vault.delete(version_id)
            except (OSError, UnavailableError) as error:
                log.warning("Unfinished version %s stays in the store: %s", version_id.hex(), error)


async def _read_if_small(
    chunks: AsyncIterable[Buffer], check_size: Callable[[int], None]
) -> tuple[bytes | None, AsyncIterable[Buffer]]:
    """The content, if it fits into its manifest. Otherwise None, and all of its chunks."""
    start, rest = bytearray(), aiter(chunks)
    async for chunk in rest:
        if len(start) + len(chunk) > EMBEDDED_UP_TO:
            return None, _chained([start, chunk], rest)
        start += chunk
        check_size(len(start))
    return bytes(start), rest


async def _chained(start: list[Buffer], rest: AsyncIterator[Buffer]) -> AsyncIterator[Buffer]:
    while start:
        yield start.pop(0)
    async for chunk in rest:
        yield chunk


async def write(
    context: Context,
    target: Target,
    content: Content,
    then: Then | None = None,
    *,
    is_joint: bool = True,
) -> Stored:
    paths.check_limits(target.path, context.store.settings)
    async with Stage(context) as stage:
        await stage.add(target, content)
        commit = partial(staging.commit, context, stage.staged, None, then, is_joint=is_joint)
        [stored] = await stage.commit(commit)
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


async def write_each(
    context: Context, targets: Sequence[Target], contents: AsyncIterable[Content]
) -> list[Stored]:
    """As `write_many`, where all the paths are known first. There is a content for each."""

    def look(tree: Tree) -> list[Preflight]:
        staging.preload(tree, targets)
        return [staging.preflight(context, target, tree) for target in targets]

    if sum(len(each.path) for each in targets) > MOST_NAMES:
        raise InvalidRequestError(f"The paths have over {MOST_NAMES} names. Send fewer files.")
    if len({each.path for each in targets}) < len(targets):
        raise InvalidRequestError("Two of the files have the same path.")
    for each in targets:
        paths.check_limits(each.path, context.store.settings)
    preflights = iter(await context.read_long(look, Right.ADD))
    async with Stage(context) as stage:
        async for content in contents:
            await stage.add_checked(next(preflights), content)
        return await stage.commit(partial(staging.commit, context, stage.staged))
