"""Disk space set aside, so that signing in and deleting still work on a full disk."""

import os
import threading
from pathlib import Path

from app.vault import durable

SIZE = 4 << 20


class Reserve:
    """A file that holds the space.

    The catalogue deletes it if it must, and uploads fail until it can be made again.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / "reserve"
        self._name = str(self._path)
        self._folder = durable.identity(folder)
        self._lock = threading.Lock()

    def hold(self) -> None:
        """Make sure that the space is set aside, or raise `DiskFullError`."""
        if os.access(self._name, os.F_OK):  # Every upload asks, and `Path.exists` is slow.
            return
        with self._lock, durable.reporting_full_disk():
            is_unmounted = durable.identity(self._path.parent) != self._folder
            if is_unmounted or self._path.exists():
                return
            try:
                self._path.write_bytes(os.urandom(SIZE))  # Zeros would be compressed away.
            except OSError:
                self.release()
                raise

    def release(self) -> None:
        self._path.unlink(missing_ok=True)
