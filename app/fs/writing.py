"""Uploads that come in one go: body -> blob -> manifest -> row."""

import asyncio
import logging
from collections.abc import AsyncIterable, Callable
from typing import Self

from app.content import ciphers
from app.content.blob_writer import BlobWriter
from app.db.catalogue import was_refused
from app.fs import paths, publishing
from app.fs.paths import TreePath
from app.fs.publishing import NewVersion, Outlook, Published, Staged
from app.fs.sender import Sender
from app.fs.tree import Tree
from app.fs.versions import Condition, unconditional
from app.runtime.errors import InvalidRequestError, StrongroomError, UnavailableError
from app.runtime.ids import new_id
from app.store.store import Store
from offload import new_key
from offload.devices.contract import Kind
from offload.format import Buffer
from offload.suites import Suite

log = logging.getLogger(__name__)

MOST_NAMES = 5000
"""In all the paths of one upload. Each is a query or a row in the commit, which others wait for."""


class Upload:
    """One or more files that appear together, at `publish`, or not at all."""

    def __init__(self, store: Store, sender: Sender) -> None:
        self._store = store
        self._sender = sender
        self._staged: list[Staged] = []
        self._staged_size = self._staged_names = 0
        self._writers: dict[bytes, BlobWriter] = {}
        self._kind: Kind | None = None
        self._may_have_rows = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._writers and not self._may_have_rows:
            await asyncio.shield(self._store.step(self._kind, self._size(), self._discard))

    async def add(
        self,
        path: TreePath,
        body: AsyncIterable[Buffer],
        suite: Suite,
        *,
        kind: Kind | None = None,
        declared_size: int = 0,
        condition: Condition = unconditional,
        modified_at: int | None = None,
    ) -> None:
        """Store one file's objects. What can be refused early is, before the body is read."""
        store, sender, self._kind = self._store, self._sender, kind
        paths.check_limits(path, store.settings)
        if self._staged and self._staged_names + len(path) > MOST_NAMES:
            raise InvalidRequestError(f"The paths have over {MOST_NAMES} names. Send fewer files.")
        if not self._staged:  # Once begun, an upload falls back to the CPU.
            ciphers.require_device(store, suite, kind)
        outlook = await store.read(
            sender.space_id, lambda tree: Outlook.of(tree, sender, path, condition)
        )

        def check_size(size: int) -> None:
            publishing.check_size(store.settings, outlook.limits, size, self._staged_size + size)

        check_size(declared_size)
        new = NewVersion(new_id(), new_key(), suite.name, path, condition, modified_at)
        writer = BlobWriter(
            store, new.id, new.file_key, suite, kind, may_embed=True, expected_size=declared_size
        )
        self._writers[new.id] = writer
        rest = await writer.pump(body, check_size)

        def finish() -> Staged:
            with writer.turn:  # A discard must not come between the blob and its manifest.
                written = writer.finish(rest)
                return Staged(store, sender, new, outlook, [written], writer.take_embedded())

        self._staged.append(await store.step(kind, writer.size, finish))
        self._staged_size += self._staged[-1].version.size
        self._staged_names += len(path)

    async def publish(self, first: Callable[[Tree], None] = lambda _: None) -> list[Published]:
        """`first` begins the transaction that lists the files."""
        self._may_have_rows = True
        try:
            return await publishing.publish(self._store, self._sender, self._staged, first)
        except StrongroomError as error:
            self._may_have_rows = not was_refused(error)
            raise

    def _size(self) -> int:
        return sum(writer.size for writer in self._writers.values())

    def _discard(self) -> None:
        for version_id, writer in self._writers.items():
            try:
                with writer.turn:
                    writer.discard()
                    self._store.vault.delete(version_id)
            except (OSError, UnavailableError) as error:
                log.warning("Unfinished version %s stays in the store: %s", version_id.hex(), error)
