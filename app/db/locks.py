"""Named locks that every process of an installation sees, and that end with their holder.

The backend (a file's byte ranges, or PostgreSQL) tells only processes apart, so `Locks` decides
among the threads of its own process. Every call may wait for the network.
"""

import hashlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

from app.runtime.errors import UnavailableError

LEASE = "lease"
"""Purge, backup and rotation exclude one another through this."""
IN_USE = "in use"
"""Shared by all processes that have the store open.

A transfer or a rebuild takes it exclusively.
"""


def reading(version_id: bytes) -> str:
    """Shared by a version's readers, and taken exclusively to delete it."""
    return f"reading {version_id.hex()}"


def making(version_id: bytes) -> str:
    """The sole right to give these blobs a manifest, or to delete them for want of one."""
    return f"making {version_id.hex()}"


def copying(folder_id: bytes) -> str:
    """Held while a copy fills this hidden folder."""
    return f"copying {folder_id.hex()}"


def rewriting(version_id: bytes) -> str:
    """Held between reading a manifest and writing it back."""
    return f"rewriting {version_id.hex()}"


class InUseError(Exception):
    """Another process or thread holds the lock."""


class LockBackend(Protocol):
    """A call that raises `UnavailableError` has lost all of the process's locks."""

    def take(self, key: int, shared: bool) -> bool: ...

    def release(self, key: int, shared: bool) -> None: ...

    def ping(self) -> None: ...

    def close(self) -> None: ...


@dataclass(eq=False)
class _Entry:
    key: int
    shared: bool
    holders: int = 0
    held: bool = True
    """Whether the backend still holds it. Only a shared lock is taken again after a loss."""


class Lock:
    def __init__(self, locks: "Locks", entry: _Entry) -> None:
        self._locks = locks
        self._entry = entry
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def check(self) -> None:
        """Raise if the lock was lost with a connection, since another may have taken it."""
        self._locks.renew()
        if not self._entry.held:
            raise UnavailableError("The catalogue was out of reach for a while. Try again.")

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._locks.release(self._entry)


class Locks:
    def __init__(self, backend: LockBackend) -> None:
        self._backend = backend
        self._entries: dict[int, _Entry] = {}
        self._mutex = threading.RLock()

    def take(self, name: str, *, shared: bool = False) -> Lock:
        """Take the lock without waiting, or raise `InUseError`."""
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 2
        with self._mutex:
            entry = self._entries.get(key)
            if entry is None:
                try:
                    granted = self._ask(self._backend.take, key, shared)
                # The connection may only have been stale, so try once more.
                except UnavailableError:
                    granted = self._ask(self._backend.take, key, shared)
                if not granted:
                    raise InUseError
                entry = self._entries[key] = _Entry(key, shared)
            elif not (shared and entry.shared):
                raise InUseError
            entry.holders += 1
            return Lock(self, entry)

    def wait_for(
        self, name: str, *, shared: bool = False, waiting: Callable[[], None] = lambda: None
    ) -> Lock:
        """Wait until the lock is taken. `waiting` is called once, if that takes over a second."""
        tries = 0
        while True:
            try:
                return self.take(name, shared=shared)
            except InUseError:
                if (tries := tries + 1) == 20:
                    waiting()
                time.sleep(0.05)

    def is_free(self, name: str) -> bool:
        try:
            self.take(name).close()
        except InUseError:
            return False
        return True

    def renew(self) -> None:
        """Notice a lost connection, and take the shared locks again."""
        with self._mutex:
            try:
                self._ask(self._backend.ping)
            except UnavailableError:
                self._ask(self._backend.ping)
            for entry in self._entries.values():
                if entry.shared and not entry.held:
                    entry.held = bool(self._ask(self._backend.take, entry.key, True))

    def release(self, entry: _Entry) -> None:
        with self._mutex:
            entry.holders -= 1
            if not entry.holders:
                del self._entries[entry.key]
                try:
                    if entry.held:
                        self._ask(self._backend.release, entry.key, entry.shared)
                except UnavailableError:
                    pass  # The lock has ended with the connection.

    def close(self) -> None:
        self._backend.close()

    def _ask(self, call: Callable[..., bool | None], *arguments: object) -> bool | None:
        try:
            return call(*arguments)
        except UnavailableError:
            for entry in self._entries.values():
                entry.held = False
            raise
