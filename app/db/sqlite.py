"""The catalogue in an SQLite file, and locks for the processes of one machine.

SQLite before 3.51.3 can lose a commit that restarts the log while another connection begins a
checkpoint (https://sqlite.org/wal.html#walresetbug). Its own write lock ends before the checkpoint
that a COMMIT runs, so writers also hold a lock of ours until COMMIT returns. The only other
checkpoint is that of the last connection as it closes, which has the file to itself.
"""

import errno
import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Collection
from pathlib import Path

from pydantic_core import from_json
from sqlalchemy import NullPool, create_engine

from app.db.locks import InUseError, Lock, Locks
from app.db.reserve import Reserve
from app.runtime.errors import StartError, UnavailableError
from app.vault import durable

WRITER = "writer"
_PATIENCE_SECONDS = 30
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.0002, 0.004

_PRAGMAS: tuple[str, ...] = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",
    "foreign_keys = ON",
    "temp_store = MEMORY",
    "wal_autocheckpoint = 512",  # At 512 pages, the log fits in the reserve.
    "journal_size_limit = 8388608",
)

_locks_by_folder: dict[Path, Locks] = {}
"""A process's byte-range locks all end when it closes the file anywhere, so it opens it once."""
_opening = threading.Lock()


class Sqlite:
    begin_read = "BEGIN"

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        if sqlite3.sqlite_version_info < (3, 37):
            raise StartError(
                f"This Python has SQLite {sqlite3.sqlite_version}. It takes 3.37 or later."
            )
        self.path = path
        self.where = str(path)
        self._is_read_only = read_only
        self._had_log = read_only and Path(f"{path}-wal").exists()
        self._file: tuple[int, int] | None = None
        self.engine = create_engine(
            "sqlite://",
            creator=self._connect,
            poolclass=NullPool,
            hide_parameters=True,
            json_deserializer=from_json,  # Several times as fast as Python's own.
        )
        with _opening:
            folder = path.parent.resolve()
            self.locks = _locks_by_folder.setdefault(
                folder, Locks(_ByteRangeLocks(folder / "locks"))
            )

    def require_fit(self, *, to_migrate: bool) -> None:
        """Do nothing, since SQLite has no roles."""

    def begin_write(self, within: Collection[bytes | None]) -> str:
        return "BEGIN IMMEDIATE"

    def writer_lock(self) -> Lock:
        self._require_same_file()
        began = time.monotonic()
        while (waited := time.monotonic() - began) < _PATIENCE_SECONDS:
            try:
                return self.locks.take(WRITER)
            except InUseError:  # A pause adds little to the wait so far.
                time.sleep(min(max(waited / 8, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))
        raise UnavailableError("The catalogue can't be used.", "Another writer keeps it locked.")

    def is_current(self, connection: object) -> bool:
        self._require_same_file()
        return True

    def is_full(self, error: BaseException | None) -> bool:
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL

    def make_room(self) -> None:
        Reserve(self.path.parent).release()

    def close(self) -> None:
        self.engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        self._require_same_file()
        mode, pragmas = "rwc", _PRAGMAS
        if self._is_read_only:
            # `rw` would apply a crash's log as it closes, and `ro` would leave an empty one behind.
            mode, pragmas = "ro" if self._had_log else "rw", ("query_only = ON",)
        connection = sqlite3.connect(
            f"{self.path.absolute().as_uri()}?mode={mode}",
            timeout=_PATIENCE_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        try:
            for pragma in pragmas:
                connection.execute(f"PRAGMA {pragma}")
        except BaseException:
            connection.close()
            raise
        self._file = self._file or durable.identity(self.where)
        return connection

    def _require_same_file(self) -> None:
        """Raise if the file was replaced, since our locks and connections stay on the old one."""
        if self._file is not None and durable.identity(self.where) != self._file:
            raise UnavailableError(
                "The catalogue can't be used.",
                f"{self.path} is gone, or is another file. Mount its disk, or restart the server.",
            )


class _ByteRangeLocks:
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
        """Do nothing, since byte-range locks can't be lost."""

    def close(self) -> None:
        """Do nothing, since other catalogues in this process may still hold locks."""

    def _let_go(self) -> None:
        self._held -= 1
        if not self._held:
            os.close(self._descriptor)
