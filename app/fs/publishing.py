"""The end of the one write path: blobs -> manifest -> row.

Each step is durable before the next begins, so a row never points at what a crash could lose.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from app.content.blob_writer import KINDS, Written
from app.db import locks
from app.fs import paths, versions
from app.fs.paths import TreePath
from app.fs.sender import Limit, Sender
from app.fs.tree import Tree, Version
from app.fs.versions import Condition
from app.runtime.clock import as_datetime, now
from app.runtime.errors import ConflictError, LimitError
from app.runtime.settings import Settings
from app.store.store import Store
from app.vault.manifest import Contents, Manifest

_ATTEMPTS = 10


class Outlook(NamedTuple):
    """What a file that is sent now would meet."""

    path: TreePath
    current: Version | None
    limits: list[Limit]

    @classmethod
    def of(cls, tree: Tree, sender: Sender, path: TreePath, condition: Condition) -> "Outlook":
        limits, path = sender.limits(tree), sender.place(tree, path)
        condition(current := tree.file_to_replace(path))
        return cls(path, current, limits)


def check_size(settings: Settings, limits: Sequence[Limit], size: int, more: int) -> None:
    """Of a file of `size` bytes that needs room for `more`."""
    if size > settings.max_file_size:
        raise LimitError("The file", settings.max_file_size, "MAX_FILE_SIZE")
    for limit in limits:
        limit.check_room(more)


class Published(NamedTuple):
    path: TreePath
    version: Version
    created: bool


@dataclass(frozen=True, slots=True)
class NewVersion:
    id: bytes
    file_key: bytes = field(repr=False)
    cipher: str
    path: TreePath = field(repr=False)
    """As the sender gave it."""
    condition: Condition
    modified_at: int | None

    @property
    def id_of_new_file(self) -> bytes:
        """The same for every request that finishes one upload, so their manifests agree."""
        return hashlib.sha256(self.id).digest()[:16]


class Staged:
    """A version whose objects are durable, and which has no row. Making it waits for the disk."""

    def __init__(
        self,
        store: Store,
        sender: Sender,
        new: NewVersion,
        outlook: Outlook,
        written: Sequence[Written],
        tail: bytes = b"",
    ) -> None:
        self.new = new
        self.expects_new_file = outlook.current is None
        self._vault = store.vault
        self._locks = store.locks
        contents = Contents(
            file_id=outlook.current.file_id if outlook.current else new.id_of_new_file,
            space_id=sender.space_id,
            path=paths.as_text(outlook.path),
            created_at=as_datetime(moment := now()),
            modified_at=None if new.modified_at is None else as_datetime(new.modified_at),
            file_key=new.file_key,
            blobs=tuple(each.blob for each in written),
        )
        self._vault.put_manifest(Manifest(new.id, contents, tail))
        size = sum(each.blob.length for each in written)
        devices: dict[str, int] = {
            kind: sum(each.devices[kind] for each in written) for kind in KINDS
        }
        self.version = Version(
            new.id, contents.file_id, size, new.cipher, devices, moment, modified_at=new.modified_at
        )

    def reassign(self, file_id: bytes | None) -> None:
        """A manifest names its file, and must be right before its row is there."""
        self.expects_new_file = file_id is None
        self.version = replace(self.version, file_id=file_id or self.new.id_of_new_file)
        with self._locks.wait_for(locks.rewriting(self.new.id)):
            manifest = self._vault.manifest(self.new.id)
            self._vault.put_manifest(manifest.for_file(self.version.file_id))


class _OtherFileError(Exception):
    """Paths changed hands during the upload. Holds the file that is now at each."""

    def __init__(self, files: dict[Staged, bytes | None]) -> None:
        self.files = files


async def publish(
    store: Store,
    sender: Sender,
    staged: Sequence[Staged],
    first: Callable[[Tree], None] = lambda _: None,
) -> list[Published]:
    """Add the rows in one transaction, which begins with `first`.

    They may or may not be there after `UnavailableError` or a cancellation. After any other
    `StrongroomError` they are not.
    """

    def record(tree: Tree) -> list[Published]:
        first(tree)
        return _record(tree, sender, staged)

    for _ in range(_ATTEMPTS):
        try:
            return await store.write(sender.space_id, record)
        except _OtherFileError as changed:
            for each, file_id in changed.files.items():
                await store.on_thread(each.reassign, file_id)
    raise ConflictError("Other requests kept moving or deleting this path. Try again.")


def _record(tree: Tree, sender: Sender, staged: Sequence[Staged]) -> list[Published]:
    published = []
    changed: dict[Staged, bytes | None] = {}
    for each in staged:
        version = each.version
        path, current, limits = Outlook.of(tree, sender, each.new.path, each.new.condition)
        for limit in limits:
            limit.check_room(version.size)
        found = current.file_id if current else None
        if found == (None if each.expects_new_file else version.file_id):
            versions.add(tree, path, version, sender.id, replaced=current)
            sender.stored(tree, version.size)
            published.append(Published(path, version, current is None))
        else:
            changed[each] = found
    if changed:
        raise _OtherFileError(changed)
    return published
