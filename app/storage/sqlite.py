"""The catalogue in an SQLite file, and locks for the processes of one machine."""

import errno
import fcntl
import os
import sqlite3
import threading
from pathlib import Path

from sqlalchemy import URL, NullPool, create_engine, event

from app.errors import StartError
from app.storage.locks import Locks
from app.storage.reserve import Reserve

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",
    "foreign_keys = ON",
    "temp_store = MEMORY",
    "wal_autocheckpoint = 512",  # Pages: the log then fits in the reserve.
    "journal_size_limit = 8388608",
)

_locks_by_folder: dict[Path, Locks] = {}
"""A process's byte-range locks all end when it closes the file anywhere, so it opens it once."""
_opening = threading.Lock()


class Sqlite:
    begin_read = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < (3, 37):
            raise StartError(
                f"This Python has SQLite {sqlite3.sqlite_version}. It takes 3.37 or later."
            )
        self.path = path
        self.where = str(path)
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"isolation_level": None, "timeout": 30, "check_same_thread": False},
            poolclass=NullPool,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _configure)
        with _opening:
            folder = path.parent.resolve()
            self.locks = _locks_by_folder.setdefault(folder, Locks(_ByteRanges(folder / "locks")))

    def is_full(self, error: BaseException | None) -> bool:
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL

    def make_room(self) -> None:
        Reserve(self.path.parent).release()

    def close(self) -> None:
        self.engine.dispose()


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


class _ByteRanges:
    """Each lock is one byte of an empty file, which is open while any is held."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = self._held = 0

    def take(self, key: int, shared: bool) -> bool:
        if not self._held:
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        self._held += 1
        try:
            kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
            fcntl.lockf(self._descriptor, kind | fcntl.LOCK_NB, 1, key)
        except OSError as error:
            self._let_go()
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                raise
            return False
        return True

    def release(self, key: int, shared: bool) -> None:
        fcntl.lockf(self._descriptor, fcntl.LOCK_UN, 1, key)
        self._let_go()

    def ping(self) -> None:
        """These locks can't be lost."""

    def close(self) -> None:
        """Others in this process may still hold some."""

    def _let_go(self) -> None:
        self._held -= 1
        if not self._held:
            os.close(self._descriptor)
