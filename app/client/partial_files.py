"""The hidden file that a download writes beside its target, and renames when it is whole."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedRandom
from pathlib import Path

from app.client import state
from app.client.errors import ClientError
from app.vault import durable

_SECONDS_BETWEEN_SYNCS = 1
_CHUNK = 1 << 20


def is_partial_file(name: str) -> bool:
    return re.fullmatch(r"\.strongroom-[0-9a-f]{32}\.part", name, re.IGNORECASE) is not None


class PartialFile:
    """Its resume note counts only synced bytes, so not even a power cut leaves a hole."""

    def __init__(self, path: Path, file: BufferedRandom) -> None:
        self.size = 0
        self.is_worth_keeping = False
        self._path = path
        self._file = file
        self._note: state.ResumeNote | None = None
        self._stamp: str | None = None
        self._saved_at = time.monotonic()

    def begin(self, etag: str | None, *, resumable: bool) -> None:
        """Keep what an earlier run fetched of this very version, and nothing else."""
        status, self.size, self._stamp = os.fstat(self._file.fileno()), 0, None
        if resumable or status.st_size:
            self._note = state.ResumeNote("get", str(self._path.resolve()))
            self._stamp = state.digest(etag, status.st_ino) if resumable and etag else None
            size = (noted := self._note.read()).get("size")
            if self._stamp and noted.get("stamp") == self._stamp and isinstance(size, int):
                self.size = size if 0 <= size <= status.st_size else 0
        if not self.size:
            self._drop_note()
        self.is_worth_keeping = self.size > 0
        self._file.seek(self.size)
        self._file.truncate()

    def kept(self) -> Iterator[bytes]:
        """What an earlier run fetched."""
        for offset in range(0, self.size, _CHUNK):
            yield os.pread(self._file.fileno(), _CHUNK, offset)

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self.size += len(data)
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SYNCS:
            self.save()

    def save(self) -> None:
        if self._note and self._stamp and self.size:
            self._sync()
            self._note.write(stamp=self._stamp, size=self.size)
            self.is_worth_keeping = True
        self._saved_at = time.monotonic()

    def finish(self, modified_ns: int) -> None:
        self._file.flush()
        os.utime(self._file.fileno(), ns=(time.time_ns(), modified_ns))
        self._sync()

    def rename_to(self, target: Path, mode: int | None) -> os.stat_result:
        descriptor = self._file.fileno()
        before = os.fstat(descriptor)
        # FAT gives all files one mode, and may refuse even to set that one.
        if mode is not None and mode != before.st_mode & 0o777:
            os.fchmod(descriptor, mode)
        self._path.replace(target)
        if os.fstat(descriptor).st_mtime_ns != before.st_mtime_ns:  # One of FAT's drivers moves it.
            os.utime(descriptor, ns=(before.st_atime_ns, before.st_mtime_ns))
        self._drop_note()
        return os.fstat(descriptor)

    def discard(self) -> None:
        self._drop_note()
        self._path.unlink(missing_ok=True)

    def _drop_note(self) -> None:
        if self._note is not None:
            self._note.drop()

    def _sync(self) -> None:
        self._file.flush()
        durable.sync(self._file.fileno())


@contextmanager
def open_for(target: Path, mode: int | None) -> Iterator[PartialFile]:
    """After a failure the partial file stays only if a later run can resume it."""
    path = target.with_name(f".strongroom-{state.digest(target.name)}.part")
    flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
    with os.fdopen(os.open(path, flags, 0o666 if mode is None else 0o600), "r+b") as file:
        _lock(path, file.fileno())
        partial_file = PartialFile(path, file)
        try:
            yield partial_file
        except BaseException as error:
            with suppress(OSError):
                partial_file.save()
            is_final = isinstance(error, ClientError) and error.code in (
                "not_found",
                "data_damaged",
            )
            if is_final or not partial_file.is_worth_keeping:
                partial_file.discard()
            raise


def _lock(path: Path, descriptor: int) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The holder before us may have renamed the file that we opened.
        if os.path.samestat(path.lstat(), os.fstat(descriptor)):
            return
    except (BlockingIOError, FileNotFoundError):
        pass
    raise ClientError("conflict", "Another download is writing to the same place.")
