"""What the catalogue asks of a database."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import Any, Protocol

from sqlalchemy import Engine

from app.db.locks import Locks


class Database(Protocol):
    engine: Engine
    """The engine's connections begin no transaction by themselves."""
    locks: Locks
    where: str
    """The database's location, for messages. It holds no password."""
    begin_read: str
    """Begins a transaction that sees one moment throughout."""

    def begin_write(self, within: Collection[bytes | None]) -> str:
        """Begins a transaction that waits for other writers, and then sees all their work.

        It waits at least for those within the same spaces. None stands for all spaces.
        """

    def require_fit(self, *, to_migrate: bool) -> None:
        """Raise `StartError`, with the remedy, if the catalogue can't be kept here."""

    def writer_lock(self) -> AbstractContextManager[object]:
        """A lock that is held from before `begin_write` until the commit has returned."""

    def is_current(self, connection: Any) -> bool:
        """Whether this driver's connection, just used, still leads to the live catalogue.

        If it doesn't, a new connection may. Raises `UnavailableError` if none would.
        """

    def is_full(self, error: BaseException | None) -> bool:
        """Whether the driver's error means a full disk."""

    def make_room(self) -> None: ...

    def close(self) -> None: ...
