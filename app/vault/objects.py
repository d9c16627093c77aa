"""Immutable objects in a folder. An object appears whole and synced, or not at all.

Open files carry a `flock`, which other processes see and which ends with its holder. A writer's
lock tells its draft from one that a crash left behind, and a reader's lock holds off deletion.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from app.vault import durable

_DRAFTS = "tmp"
_DRAFT_GRACE_SECONDS = 5
"""Covers the moment between a draft's creation and its lock."""
_WRITEBACK_STEP = 8 << 20


class InUseError(Exception):
    """The object is being read."""


class StoredObject:
    """An object held open for reading."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        try:
            fcntl.flock(self._file, fcntl.LOCK_SH)
        except BaseException:
            self._file.close()
            raise

    def read(self) -> bytes:
        return self._file.readall()

    def read_at(self, offset: int, size: int) -> bytes:
        data = os.pread(self._file.fileno(), size, offset)
        while len(data) < size and (
            more := os.pread(self._file.fileno(), size - len(data), offset + len(data))
        ):
            data += more
        return data

    def close(self) -> None:
        self._file.close()


class Claim:
    """Held until it is closed, or its process ends."""

    def __init__(self, folder: Path) -> None:
        self._descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise InUseError from None

    def close(self) -> None:
        os.close(self._descriptor)


class Draft:
    """An object being written, under a temporary name."""

    def __init__(self, store: "FolderStore", path: Path) -> None:
        self._store = store
        self._path = path
        self._size = self._flushed = 0
        with durable.reporting_full_disk():
            self._file = open(path, "xb", buffering=0, opener=_private)  # noqa: SIM115
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def write(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        self._size += len(view)
        with durable.reporting_full_disk():
            while view:
                view = view[self._file.write(view) :]
        if self._size - self._flushed >= _WRITEBACK_STEP and hasattr(os, "posix_fadvise"):
            # Starts the disk on these pages now, so that the final sync has little left to do.
            fresh = self._size - self._flushed
            os.posix_fadvise(self._file.fileno(), self._flushed, fresh, os.POSIX_FADV_DONTNEED)
            self._flushed = self._size

    def commit(self, key: str) -> None:
        with durable.reporting_full_disk():
            durable.sync(self._file.fileno())
            target = self._store.prepare(key)
            self._path.rename(target)
            self._file.close()
            durable.sync_folder(target.parent)

    def abandon(self) -> None:
        self._path.unlink(missing_ok=True)
        self._file.close()


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._lasting: set[Path] = set()

    def draft(self) -> Draft:
        with durable.reporting_full_disk():
            return Draft(self, self.prepare(f"{_DRAFTS}/{os.urandom(16).hex()}"))

    def put(self, key: str, data: bytes) -> None:
        draft = self.draft()
        try:
            draft.write(data)
            draft.commit(key)
        except BaseException:
            draft.abandon()
            raise

    def put_if_absent(self, key: str, data: bytes) -> None:
        target = self.prepare(key)
        with durable.locked(target.parent):
            if target.exists():
                raise FileExistsError(key)
            self.put(key, data)

    def open(self, key: str) -> StoredObject:
        return StoredObject(self.root / key)

    def claim(self, prefix: str) -> Claim:
        """Raises `InUseError` if another has it."""
        try:
            return Claim(self.root / prefix)
        except FileNotFoundError:
            with durable.reporting_full_disk():
                return Claim(self.prepare(f"{prefix}/claim").parent)

    def keys(self, prefix: str) -> Iterator[str]:
        for folder, _, names in os.walk(self.root / prefix, onerror=_raise_unless_missing):
            for name in names:
                yield Path(folder, name).relative_to(self.root).as_posix()

    def delete(self, key: str) -> None:
        """Remove the object if it is there. Raises `InUseError` while it is open."""
        path = self.root / key
        with contextlib.suppress(FileNotFoundError):
            _unlink_unless_locked(path)
            durable.sync_folder(path.parent)

    def delete_under(self, prefix: str) -> None:
        for key in list(self.keys(prefix)):
            self.delete(key)
        with contextlib.suppress(FileNotFoundError):
            (self.root / prefix).rmdir()

    def remove_dead_drafts(self) -> None:
        """Remove what writers that are gone left unfinished. Nothing ever points at a draft."""
        for key in list(self.keys(_DRAFTS)):
            path = self.root / key
            with contextlib.suppress(FileNotFoundError, InUseError):
                if time.time() - path.stat().st_mtime > _DRAFT_GRACE_SECONDS:
                    _unlink_unless_locked(path)

    def prepare(self, key: str) -> Path:
        """Give the key's path, with every folder above it made and synced.

        A folder that exists may be another writer's, not yet synced, so we trust only our own.
        """
        folder = self.root
        for depth, name in enumerate(key.split("/")[:-1]):
            folder /= name
            if folder not in self._lasting:
                folder.mkdir(mode=0o700, exist_ok=True)
                durable.sync_folder(folder.parent)
                if depth < 2:  # The shards. Deeper folders come and go with their files.
                    self._lasting.add(folder)
        return self.root / key


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _unlink_unless_locked(path: Path) -> None:
    with path.open("r+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUseError from None
        path.unlink()


def _raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
