"""What a local file and its path on a server both held when `put` or `get` last saw them agree.

That tells which side has changed since. Like the notes for resuming, it holds no name.
"""

import os
import sqlite3
import threading
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from app.client import local_file, state
from app.client.checksums import Checksums
from app.client.names import RemotePath
from app.client.remote import Remote
from app.client.replies import SECOND
from app.vault import durable

_SECONDS_BETWEEN_SAVES = 1
"""A commit for each small file would take longer than sending it."""
_COARSE_TICK_NS = 2 * SECOND


class Baseline(BaseModel):
    size: int
    crc32: int
    sha256: str
    etag: str | None
    local_mtime_ns: int
    stamp: tuple[int, ...] | None
    """While the local file has this stamp, it is unchanged and needn't be read."""

    @classmethod
    def of(cls, etag: str | None, sums: Checksums, status: os.stat_result, seen_ns: int) -> Self:
        # Where times are whole seconds, a further write might leave a fresh stamp as it is.
        is_coarse = status.st_ctime_ns % SECOND == 0
        is_racy = is_coarse and seen_ns - status.st_ctime_ns < _COARSE_TICK_NS
        return cls(
            size=sums.size,
            crc32=sums.crc32,
            sha256=sums.sha256.hex(),
            etag=etag,
            local_mtime_ns=status.st_mtime_ns,
            stamp=None if is_racy else local_file.stamp(status),
        )


class Baselines:
    """The database of baselines. It is thread-safe, and a command goes on if it is unusable."""

    def __init__(
        self, remote: Remote, tell: Callable[[str], None], *, read_only: bool = False
    ) -> None:
        self._read_only = read_only
        self._remote = remote
        self._tell = tell
        self._path = state.state_folder() / "baselines.sqlite"
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._unsaved: dict[str, str] = {}
        self._saved_at = time.monotonic()
        self._has_warned = False
        self._folders: dict[str, str] = {}

    def find(self, path: RemotePath, local: Path) -> Baseline | None:
        key = self._key(path, local)
        with self._lock, self._warning():
            query = "SELECT baseline FROM baselines WHERE key = ?"
            if row := self._connection().execute(query, (key,)).fetchone():
                return Baseline.model_validate_json(row[0])
        return None

    def keep(self, path: RemotePath, local: Path, baseline: Baseline) -> None:
        if self._read_only:
            return
        key = self._key(path, local)
        with self._lock:
            self._unsaved[key] = baseline.model_dump_json()
            is_due = time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES
            # A token that can't read can't make a lost baseline again.
            if is_due or self._remote.is_add_only:
                self._save()

    def close(self) -> None:
        with self._lock:
            if self._unsaved:
                self._save()
            if self._db is not None:
                self._db.close()

    def _key(self, path: RemotePath, local: Path) -> str:
        """The root's id is random, so it identifies the server too, under any of its URLs."""
        return state.digest(self._remote.root_id, path, self._canonical_path(local))

    def _canonical_path(self, local: Path) -> str:
        """Without links, and in lower case and NFC wherever the disk takes that as the same."""
        folder, name = os.path.split(local)
        if name in ("", "..") or os.path.islink(local):  # noqa: PTH114
            folder, name = os.path.split(local.resolve())
        if folder not in self._folders:
            self._folders[folder] = reduce(_step, Path(folder).resolve().parts)
        return _step(self._folders[folder], name)

    def _save(self) -> None:
        with self._warning(), self._connection() as db:
            db.executemany("REPLACE INTO baselines VALUES (?, ?)", self._unsaved.items())
        self._unsaved, self._saved_at = {}, time.monotonic()

    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            durable.make_folder(self._path.parent)
            self._path.touch(0o600)
            self._db = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
            self._db.execute(
                "CREATE TABLE IF NOT EXISTS baselines (key TEXT PRIMARY KEY, baseline TEXT) "
                "WITHOUT ROWID"
            )
        return self._db

    @contextmanager
    def _warning(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, ValidationError) as error:
            if not self._has_warned:
                reason = error.strerror if isinstance(error, OSError) else error
                self._tell(
                    f"Warning: Can't use {self._path}: {reason}. Without it, files are compared "
                    "by their times and checksums alone."
                )
            self._has_warned = True


def _step(folder: str, name: str) -> str:
    start, folded = folder.removesuffix("/"), unicodedata.normalize("NFC", name.lower())
    if folded != name:
        with suppress(OSError):
            if os.path.samestat(os.lstat(f"{start}/{folded}"), os.lstat(f"{start}/{name}")):
                name = folded
    return f"{start}/{name}"
