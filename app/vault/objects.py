"""What the vault asks of the place where its objects lie: a folder, or a bucket.

An object appears whole and durable, or not at all. Every call waits for a disk or the network.
A missing object is `FileNotFoundError`. `UnavailableError` comes after the retries are spent, and
a write that ends in it may or may not have happened.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import closing
from typing import Protocol


class StoredObject(Protocol):
    def read_at(self, offset: int, size: int) -> bytes:
        """Fewer bytes come only where the object ends."""

    def close(self) -> None: ...


class Draft(Protocol):
    """An object being written. Nobody sees it before `commit`."""

    def write(self, data: bytes | memoryview) -> None: ...

    def commit(self) -> None: ...

    def abandon(self) -> None: ...


class ObjectStore(Protocol):
    @property
    def where(self) -> str:
        """The folder's path or the bucket's URL, for messages."""

    def draft(self, key: str, expected_size: int = 0) -> Draft: ...

    def put(self, key: str, data: bytes) -> None: ...

    def put_many(self, objects: Mapping[str, bytes]) -> None:
        """As `put` for each, with fewer syncs. In no order."""

    def put_if_absent(self, key: str, data: bytes) -> None:
        """Raises `FileExistsError` if the key is taken."""

    def get(self, key: str) -> bytes: ...

    def size(self, key: str) -> int: ...

    def open(self, key: str, span: range) -> StoredObject:
        """`span` is the part that will be read in order. A miss may show only at the first read."""

    def keys(self, prefix: str) -> Iterator[str]:
        """Every key under that folder, at any depth, in no order."""

    def delete(self, key: str) -> None:
        """Delete the object, if any, with its earlier versions. May raise `UndeletableError`."""

    def delete_many(self, keys: Collection[str]) -> None:
        """As `delete` for each key, with far fewer syncs or requests. In no order."""

    def delete_under(self, *prefixes: str) -> None: ...

    def occupied(self, prefixes: Collection[str]) -> set[str]:
        """The folders in which `delete_under` may find something. The rest are surely empty."""

    def put_marker(self, key: str) -> None:
        """Make an empty object cheaply. It outlasts the process, but perhaps not a power cut."""

    def delete_marker(self, key: str) -> None:
        """The marker may be back after a power cut."""

    def drop_history(self, prefix: str, *, of_deleted: bool) -> None:
        """Delete what a versioned bucket keeps of overwritten objects under that folder.

        `of_deleted` adds those that another program's delete has only hidden.
        """

    def require_deletable(self) -> None:
        """Raise `UndeletableError` if `delete` lacks the rights to remove versions."""

    def probe(self, prefix: str) -> Hashable:
        """Raise `UnavailableError` at once if the store is away or read-only. A full one passes.

        The result changes when the objects under that folder do. It is None if that can't be told.
        """

    def remove_dead_drafts(self) -> None:
        """Remove what writers that are gone left unfinished. Nothing ever points at a draft."""


_STEP = 4 << 20


def exists(objects: ObjectStore, key: str) -> bool:
    try:
        objects.size(key)
    except FileNotFoundError:
        return False
    return True


def are_same(one: ObjectStore, other: ObjectStore, key: str) -> bool:
    size = one.size(key)
    if not exists(other, key) or other.size(key) != size:
        return False
    with (
        closing(one.open(key, range(size))) as ours,
        closing(other.open(key, range(size))) as theirs,
    ):
        steps = ((offset, min(_STEP, size - offset)) for offset in range(0, size, _STEP))
        return all(ours.read_at(*step) == theirs.read_at(*step) for step in steps)


def copy(source: ObjectStore, target: ObjectStore, key: str) -> None:
    size = source.size(key)
    with closing(source.open(key, range(size))) as stored:
        draft = target.draft(key, size)
        try:
            for offset in range(0, size, _STEP):
                draft.write(stored.read_at(offset, min(_STEP, size - offset)))
            draft.commit()
        except BaseException:
            draft.abandon()
            raise
