"""The catalogue in PostgreSQL, and locks for the processes of many machines.

Writers take turns, as in SQLite, so that each transaction can be reasoned about alone. Waiting
requests share a turn, which keeps that cheap. Uploads take turns only within their space.
"""

import contextlib
import math
from collections.abc import Collection
from typing import Any

import psycopg
from psycopg.adapt import Loader
from sqlalchemy import NullPool, create_engine

from app.db import postgres_refusals, postgres_url
from app.db.locks import Locks
from app.runtime.errors import StartError, UnavailableError
from app.runtime.settings import Settings

_WRITER_LOCK_KEY = -1
"""The key of the writers' advisory lock. Named locks have keys from zero up."""
_SPACE_LOCKS = 1
"""The first half of the keys of spaces' locks. Keys in two halves clash with no others."""
_SESSION = """
    SELECT set_config('tcp_keepalives_idle', '15', false),
           set_config('tcp_keepalives_interval', '5', false),
           set_config('tcp_keepalives_count', '3', false),
           set_config('jit', 'off', false),
           CASE current_setting('synchronous_commit')
               WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END
"""
"""The keepalives end a vanished machine's locks within half a minute. Every commit is durable."""


class Postgres:
    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, url: str, settings: Settings) -> None:
        self._options = postgres_url.options(url, settings)
        place = [self._options.get(part) for part in ("host", "port")]
        address = ":".join(str(part) for part in place if part)
        self.where = f"postgresql://{address}/{self._options.get('dbname', '')}"
        patience = math.ceil(1000 * settings.backend_timeout)
        self._begin_write = (
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL lock_timeout = {patience}; "
            # A replica that hangs while it writes must not stop the others for good.
            f"SET LOCAL idle_in_transaction_session_timeout = {max(3 * patience, 60_000)}; "
        )
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self.connect,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            poolclass=NullPool,
            use_native_hstore=False,
        )
        self.locks = Locks(_AdvisoryLocks(self))

    def connect(self) -> psycopg.Connection[Any]:
        try:
            connection = psycopg.connect(autocommit=True, **self._options)
        except psycopg.OperationalError as error:
            reason = postgres_refusals.explain(error, self._options)
            raise psycopg.OperationalError(reason) from None
        connection.adapters.register_loader("numeric", _WholeNumbers)
        connection.execute(_SESSION)
        return connection

    def require_fit(self, *, to_migrate: bool) -> None:
        try:
            with self.connect() as session:
                if postgres_refusals.shares_sessions(session, self.connect):
                    raise StartError(
                        f"{self.where} is a pooler in transaction mode, where Strongroom's locks "
                        "would exclude nobody. Connect directly, or set pool_mode = session."
                    )
                refusal = postgres_refusals.missing_rights(session, to_migrate=to_migrate)
        except psycopg.Error as error:
            raise UnavailableError("The catalogue can't be used.", str(error)) from None
        if refusal is not None:
            raise StartError(refusal)

    def begin_write(self, within: Collection[bytes | None]) -> str:
        """All take their locks in one order. Spaces whose ids end alike share a lock."""
        if None in within:
            return f"{self._begin_write}SELECT pg_advisory_xact_lock({_WRITER_LOCK_KEY})"
        keys = sorted({int.from_bytes(each[-3:]) for each in within if each})
        return (
            f"{self._begin_write}SELECT pg_advisory_xact_lock_shared({_WRITER_LOCK_KEY})"
            + "".join(f"; SELECT pg_advisory_xact_lock({_SPACE_LOCKS}, {key})" for key in keys)
        )

    def writer_lock(self) -> contextlib.nullcontext[None]:
        """No further lock is needed, since `begin_write` takes one."""
        return contextlib.nullcontext()

    def is_current(self, connection: psycopg.Connection[Any]) -> bool:
        """A primary that is fenced turns read-only, and tells its sessions so with each reply."""
        return connection.info.parameter_status("default_transaction_read_only") != "on"

    def is_full(self, error: BaseException | None) -> bool:
        return isinstance(error, psycopg.errors.DiskFull)

    def make_room(self) -> None:
        """Do nothing, since no space is reserved on the database server's disk."""

    def close(self) -> None:
        self.locks.close()
        self.engine.dispose()


class _WholeNumbers(Loader):
    """Loads `numeric` as an int, since a sum of sizes would otherwise come as a Decimal."""

    def load(self, data: Any) -> int:
        return int(bytes(data))


class _AdvisoryLocks:
    """PostgreSQL's session-level advisory locks, on a connection of their own."""

    def __init__(self, database: Postgres) -> None:
        self._database = database
        self._connection: psycopg.Connection[Any] | None = None

    def take(self, key: int, shared: bool) -> bool:
        return bool(self._ask(f"pg_try_advisory_lock{'_shared' * shared}(%s::bigint)", key))

    def release(self, key: int, shared: bool) -> None:
        self._ask(f"pg_advisory_unlock{'_shared' * shared}(%s::bigint)", key)

    def ping(self) -> None:
        self._ask("1")

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _ask(self, expression: str, *arguments: int) -> object:
        try:
            self._connection = self._connection or self._database.connect()
            answer = self._connection.execute(f"SELECT {expression}", arguments).fetchall()[0][0]
            if self._database.is_current(self._connection):
                return answer
            reason = "Its server has turned read-only."
        except psycopg.Error as error:
            reason = str(error)
        self.close()
        raise UnavailableError("The catalogue can't be used.", reason)
