"""Getting bytes and folder entries onto the disk itself."""

import contextlib
import errno
import fcntl
import os
import sys
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from app.runtime.errors import DiskFullError

_QUICK_SECONDS = 50e-6
_latest_syncs: deque[float] = deque(maxlen=32)


def syncs_are_quick() -> bool:
    """True on tmpfs or a battery-backed cache. The best time counts: others include the GIL."""
    return min(_latest_syncs.copy(), default=1) < _QUICK_SECONDS


def sync(descriptor: int) -> None:
    began = time.perf_counter()
    _sync(descriptor)
    _latest_syncs.append(time.perf_counter() - began)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        # There fsync stops at the drive's cache. Network mounts have nothing stronger.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
        else:
            return
    os.fsync(descriptor)


def sync_folder(folder: Path | str) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Make the folder and any missing parents, private and lasting."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)


@contextlib.contextmanager
def locked(folder: Path | str) -> Iterator[None]:
    """Keep out every other thread and process that locks this folder."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def raise_if_full(error: OSError) -> None:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        raise DiskFullError from error


def identity(path: Path | str) -> tuple[int, int] | None:
    """The device and inode that the path leads to, or None if nothing is there."""
    try:
        found = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return found.st_dev, found.st_ino


class _ReportingFullDisk:
    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, OSError):
            raise_if_full(error)


reporting_full_disk = _ReportingFullDisk
