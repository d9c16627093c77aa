"""Reading a local file that another program may be changing."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from app.client.checksums import Checksums
from app.client.errors import ClientError

_CLOCK_TICK_NS = 20_000_000
_CHUNK = 1 << 20


class LocalFile:
    """An open file that gives bytes only while it is as it was when opened."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.status = os.fstat(descriptor)
        self.opened_ns = time.time_ns()
        if not stat.S_ISREG(self.status.st_mode):
            raise _changed()
        self.size = self.status.st_size
        self.checksums = Checksums()
        """Cover the file from its start, as far as it has been read without a gap."""
        # A write within the same tick of the kernel's clock would leave the stamp as it is.
        if 0 <= (age := self.opened_ns - self.status.st_ctime_ns) < _CLOCK_TICK_NS:
            time.sleep((_CLOCK_TICK_NS - age) / 1e9)

    def read(self, offset: int, size: int) -> bytes:
        # A byte too many at the end finds out files that misstate their size, as in /proc.
        data = os.pread(self._descriptor, size + (offset + size == self.size), offset)
        if len(data) != size or stamp(os.fstat(self._descriptor)) != stamp(self.status):
            raise _changed()
        if offset <= self.checksums.size:
            self.checksums.add(data[self.checksums.size - offset :])
        return data

    def checksum_up_to(self, stop: int, check_running: Callable[[], None]) -> None:
        while (offset := self.checksums.size) < stop:
            check_running()
            self.read(offset, min(_CHUNK, stop - offset))


@contextmanager
def opened(path: Path) -> Iterator[LocalFile]:
    # Non-blocking, in case a pipe has taken the file's place since it was looked at.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield LocalFile(descriptor)
    finally:
        os.close(descriptor)


def stamp(status: os.stat_result) -> tuple[int, ...]:
    """Changes whenever the file does: it includes the ctime, which no program can set back."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _changed() -> ClientError:
    return ClientError("file_changed", "It changed while it was read. Try again.")
