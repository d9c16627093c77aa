"""An object store in a folder.

A draft's writer holds a `flock` on it, which tells it from one that a crash left behind. Paths are
plain text where every request passes, since `pathlib` would take longer than the kernel does.
"""

import contextlib
import errno
import fcntl
import io
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

from app.runtime.errors import DiskFullError, UnavailableError
from app.vault import durable
from app.vault.mount_guard import RINGS_FOLDER, MountGuard

T = TypeVar("T")

_DRAFTS = "tmp"
_DRAFT_GRACE_SECONDS = 5
"""Covers the moment between a draft's creation and its lock."""
_SMALL = 96 << 10
_WRITEBACK_STEP = 8 << 20


class _OpenFile:
    def __init__(self, path: str, guard: MountGuard) -> None:
        self._guard = guard
        with guard:
            self._file = io.FileIO(path)

    def read_at(self, offset: int, size: int) -> bytes:
        try:
            data = os.pread(self._file.fileno(), size, offset)
            while len(data) < size and (
                more := os.pread(self._file.fileno(), size - len(data), offset + len(data))
            ):
                data += more
        except OSError:
            self._guard.check()
            raise
        return data

    def close(self) -> None:
        self._file.close()


class _ReportingWriteErrors:
    """Reports a failed write as a full or unavailable store, never as a damaged object."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, OSError):
            durable.raise_if_full(error)
            raise UnavailableError("The object store can't be used.", str(error)) from error


@contextlib.contextmanager
def _reporting_read_only() -> Iterator[None]:
    """Any other failure to delete concerns one object, and must hold up no other."""
    try:
        yield
    except OSError as error:
        if error.errno != errno.EROFS:
            raise
        raise UnavailableError("The object store can't be used.", str(error)) from error


def _create(path: str) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)


class _Draft:
    def __init__(self, store: "FolderStore", key: str) -> None:
        self._store = store
        self._key = key
        self._size = self._flushed = 0
        with _ReportingWriteErrors():
            self._path, descriptor = store.place(f"{_DRAFTS}/{os.urandom(16).hex()}", _create)
        self._file = io.FileIO(descriptor, "w")
        fcntl.flock(descriptor, fcntl.LOCK_EX)

    def write(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        self._size += len(view)
        with _ReportingWriteErrors():
            while view:
                view = view[self._file.write(view) :]
        if self._size - self._flushed >= _WRITEBACK_STEP:
            self.start_writeback()

    def start_writeback(self) -> None:
        """Start the disk on the new pages now, so that the sync has little left to do."""
        if hasattr(os, "posix_fadvise"):
            fresh = self._size - self._flushed
            os.posix_fadvise(self._file.fileno(), self._flushed, fresh, os.POSIX_FADV_DONTNEED)
        self._flushed = self._size

    def sync(self) -> None:
        with _ReportingWriteErrors():
            durable.sync(self._file.fileno())

    def put_in_place(self) -> str:
        """Gives the folder, which is yet to be synced."""
        target, _ = self._store.place(self._key, partial(os.rename, self._path))
        self._file.close()
        return target.rpartition("/")[0]

    def commit(self) -> None:
        self.sync()
        with _ReportingWriteErrors():
            durable.sync_folder(self.put_in_place())
        self._store.guard.check()

    def abandon(self) -> None:
        with contextlib.suppress(OSError):  # `remove_dead_drafts` will try again.
            os.unlink(self._path)
        self._file.close()


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._synced_folders: set[str] = set()
        self.guard = MountGuard(root, self._synced_folders.clear)

    @property
    def where(self) -> str:
        return str(self.root)

    def make(self) -> None:
        """Make the store's folder. No write does, since a missing one may be a lost volume."""
        with self.guard:
            durable.make_folder(self.root / RINGS_FOLDER)

    def draft(self, key: str, expected_size: int = 0) -> _Draft:
        return _Draft(self, key)

    def put(self, key: str, data: bytes) -> None:
        draft = self.draft(key)
        try:
            draft.write(data)
            draft.commit()
        except BaseException:
            draft.abandon()
            raise

    def put_many(self, objects: Mapping[str, bytes]) -> None:
        """All are written before any is synced, so that one commit of a journal serves them all."""
        drafts: list[_Draft] = []
        try:
            for key, data in objects.items():
                drafts.append(self.draft(key))
                drafts[-1].write(data)
            for draft in drafts:
                draft.start_writeback()
            for draft in drafts:
                draft.sync()
            with _ReportingWriteErrors():
                for folder in {draft.put_in_place() for draft in drafts}:
                    durable.sync_folder(folder)
            self.guard.check()
        except BaseException:
            for draft in drafts:
                draft.abandon()
            raise

    def put_if_absent(self, key: str, data: bytes) -> None:
        with _ReportingWriteErrors():
            target = Path(self._prepare(key))
        with durable.locked(target.parent):
            if target.exists():
                raise FileExistsError(key)
            self.put(key, data)

    def get(self, key: str) -> bytes:
        """Uses a bare descriptor, since a file object would double the system calls."""
        try:
            descriptor = os.open(f"{self.root}/{key}", os.O_RDONLY)
            try:
                pieces = [os.read(descriptor, _SMALL)]
                while pieces[-1]:
                    pieces.append(os.read(descriptor, _SMALL))
                return b"".join(pieces)
            finally:
                os.close(descriptor)
        except OSError:
            self.guard.check()
            raise

    def size(self, key: str) -> int:
        with self.guard:
            return (self.root / key).stat().st_size

    def open(self, key: str, span: range) -> _OpenFile:
        return _OpenFile(f"{self.root}/{key}", self.guard)

    def keys(self, prefix: str) -> Iterator[str]:
        """Drafts are no objects, so they come only when asked for."""
        self.guard.check()
        for folder, folders, names in os.walk(
            self.root / prefix, onerror=self._raise_unless_missing
        ):
            self.guard.check()
            if not prefix and Path(folder) == self.root and _DRAFTS in folders:
                folders.remove(_DRAFTS)
            for name in names:
                yield Path(folder, name).relative_to(self.root).as_posix()

    def delete(self, key: str) -> None:
        path = self.root / key
        with _reporting_read_only(), self.guard, contextlib.suppress(FileNotFoundError):
            path.unlink()
            durable.sync_folder(path.parent)

    def delete_many(self, keys: Collection[str]) -> None:
        with _reporting_read_only(), self.guard:
            for key in keys:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(f"{self.root}/{key}")
            self._sync_parents(keys)

    def delete_under(self, *prefixes: str) -> None:
        present = self.occupied(prefixes)
        with _reporting_read_only(), self.guard:
            for prefix in present:
                for key in list(self.keys(prefix)):
                    (self.root / key).unlink(missing_ok=True)
                with contextlib.suppress(FileNotFoundError):
                    (self.root / prefix).rmdir()
                self._synced_folders.discard(f"{self.root}/{prefix}")
            self._sync_parents(present)

    def occupied(self, prefixes: Collection[str]) -> set[str]:
        found = set(prefixes)
        with self.guard:
            for prefix in prefixes:
                try:
                    os.stat(f"{self.root}/{prefix}")
                except FileNotFoundError:
                    found.discard(prefix)
        return found

    def put_marker(self, key: str) -> None:
        with _ReportingWriteErrors():
            os.close(self.place(key, _create)[1])

    def delete_marker(self, key: str) -> None:
        with _reporting_read_only(), contextlib.suppress(FileNotFoundError):
            os.unlink(f"{self.root}/{key}")

    def probe(self, prefix: str) -> None:
        """Only a write tells: after a disk's error, ext4 may go on calling itself writable."""
        with contextlib.suppress(DiskFullError):
            self.draft(_DRAFTS).abandon()

    def drop_history(self, prefix: str, *, of_deleted: bool) -> None:
        """A folder keeps no earlier versions."""

    def require_deletable(self) -> None:
        """Whoever can write to a folder can delete from it."""

    def remove_dead_drafts(self) -> None:
        for key in list(self.keys(_DRAFTS)):
            path = self.root / key
            with contextlib.suppress(FileNotFoundError, BlockingIOError):
                if time.time() - path.stat().st_mtime > _DRAFT_GRACE_SECONDS:
                    with path.open("r+b", buffering=0) as file:
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        path.unlink()

    def place(self, key: str, make: Callable[[str], T]) -> tuple[str, T]:
        """Have `make` put a file at the key's path, and give that path too."""
        try:
            return (path := self._prepare(key)), make(path)
        except FileNotFoundError:  # Something has tidied an empty folder away.
            self._synced_folders.clear()
            return (path := self._prepare(key)), make(path)

    def _prepare(self, key: str) -> str:
        """Give the key's path, with every folder above it made and synced.

        A folder that exists may be another writer's, not yet synced, so we trust only our own.
        """
        self.guard.check(writing=True)
        folder = str(self.root)
        for depth, name in enumerate(key.split("/")[:-1]):
            parent, folder = folder, f"{folder}/{name}"
            if folder not in self._synced_folders:
                Path(folder).mkdir(mode=0o700, exist_ok=True)
                durable.sync_folder(parent)
                if depth < 2:  # The shards. Deeper folders come and go with their files.
                    self._synced_folders.add(folder)
        return f"{self.root}/{key}"

    def _sync_parents(self, keys: Collection[str]) -> None:
        """Also of keys that were gone already: a killed process may have left that unsynced."""
        for folder in {key.rpartition("/")[0] for key in keys}:
            with contextlib.suppress(FileNotFoundError):
                durable.sync_folder(f"{self.root}/{folder}")

    def _raise_unless_missing(self, error: OSError) -> None:
        self.guard.check()
        if not isinstance(error, FileNotFoundError):
            raise error
