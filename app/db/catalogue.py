"""Runs the catalogue's transactions. This is the one place that commits or rolls back.

A transaction is a synchronous function of a connection. It runs on a thread, and may be run again,
so it changes nothing but the database. Requests that are waiting share one hop to that thread, and
writers share one commit, which is what makes a sync for every change affordable.
"""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar, cast

from sqlalchemy import Connection, exc

from app.db import totals
from app.db.database import Database
from app.db.statements import on_driver
from app.runtime import cores
from app.runtime.errors import DiskFullError, InvalidRequestError, StrongroomError, UnavailableError
from app.runtime.threads import Threads

T = TypeVar("T")
Transaction = Callable[[Connection], T]
_Outcome = tuple[Any, Exception | None]

MOST_CONNECTIONS = 8
"""One each for the reading and the writing thread, and the rest for callers' own threads."""
_MOST_SHARING = 64
_MOST_IDLE = 6
_NO_PRIVILEGE = "42501"
_SNAPSHOT = "results of this snapshot"
_DATABASE_FAILED = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.DatabaseError)


class Catalogue:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.locks = database.locks
        self._idle: list[Connection] = []
        self._turns = threading.BoundedSemaphore(MOST_CONNECTIONS - 2)
        self._this_thread = threading.local()
        self._readers = _Queue("catalogue-read", self._read_all)
        self._writers = _Queue("catalogue-write", self._write_all)

    async def read(self, transaction: Transaction[T]) -> T:
        """Run a short query."""
        return await self._readers.run(transaction)

    async def write(self, transaction: Transaction[T]) -> T:
        """Return once the change is durable.

        After `UnavailableError` or a cancellation the change may or may not have been made. After
        any other error it has not.
        """
        return await self._writers.run(transaction)

    def read_now(self, transaction: Transaction[T]) -> T:
        """`read`, on the caller's thread: for commands, and queries too long to share a queue."""
        with self._turn():
            return _unwrap(transaction, self._read_all([transaction])[0])

    def write_now(self, transaction: Transaction[T]) -> T:
        with self._turn():
            return _unwrap(transaction, self._write_all([transaction])[0])

    def waiting(self) -> dict[str, int]:
        return {"read": len(self._readers), "write": len(self._writers)}

    def close(self) -> None:
        self._readers.close()
        self._writers.close()
        while self._idle:
            _discard(self._idle.pop())
        self.database.close()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Wait for a connection. A transaction that begins another must not wait for itself."""
        if getattr(self._this_thread, "has_turn", False):
            yield
            return
        with self._turns:
            self._this_thread.has_turn = True
            try:
                yield
            finally:
                self._this_thread.has_turn = False

    def _read_all(self, transactions: Sequence[Transaction[Any]]) -> list[_Outcome]:
        outcomes = []
        try:
            with self._begun(self.database.begin_read) as db:
                db.info[_SNAPSHOT] = {}
                for transaction in transactions:
                    outcomes.append(_attempt(transaction, db))
                    if outcomes[-1][1] is not None:  # An error can abort PostgreSQL's transaction.
                        db.info[_SNAPSHOT] = {}
                        on_driver(db, "COMMIT")
                        on_driver(db, self.database.begin_read)
        except exc.DBAPIError as error:
            return [(None, _unavailable(error)) for _ in transactions]
        return outcomes

    def _write_all(self, transactions: Sequence[Transaction[Any]]) -> list[_Outcome]:
        for _ in range(2):
            try:
                return self._commit(transactions)
            except exc.DBAPIError as error:
                if not self.database.is_full(error.orig):
                    return [(None, _unavailable(error)) for _ in transactions]
                self.database.make_room()
        return [(None, DiskFullError()) for _ in transactions]

    def _commit(self, transactions: Sequence[Transaction[Any]]) -> list[_Outcome]:
        """Savepoints are slow, so a group gets them only when it is run again after a failure."""
        outcomes: list[_Outcome] = []
        with self.database.writer_lock(), self._begun(self.database.begin_write) as db:
            db.info.pop(_SNAPSHOT, None)
            totals.discard(db)
            for transaction in transactions:
                outcomes.append(_attempt(transaction, db))
                if outcomes[-1][1] is not None:
                    totals.discard(db)
                    on_driver(db, "ROLLBACK")
                    on_driver(db, "BEGIN" if len(transactions) == 1 else self.database.begin_write)
                    if len(transactions) > 1:
                        outcomes = [_attempt_apart(each, db) for each in transactions]
                    break
            totals.flush(db)
        return outcomes

    @contextlib.contextmanager
    def _begun(self, begin: str) -> Iterator[Connection]:
        """Begin on the driver, since SQLAlchemy's pool and transactions outweigh most queries."""
        db = self._begin_on_idle(begin)
        try:
            if db is None:
                on_driver(db := self.database.engine.connect(), begin)
            yield db
            on_driver(db, "COMMIT")
        except BaseException:
            if db is not None:
                self._salvage(db)
            raise
        self._put_back(db)

    def _put_back(self, db: Connection) -> None:
        if len(self._idle) < _MOST_IDLE:
            self._idle.append(db)
        else:
            _discard(db)

    def _salvage(self, db: Connection) -> None:
        """Roll back and keep the connection, since SQLite might not reopen on a full disk."""
        try:
            cast("Any", db.connection.dbapi_connection).rollback()
        except Exception:
            _discard(db)
        else:
            self._put_back(db)

    def _begin_on_idle(self, begin: str) -> Connection | None:
        while True:
            try:
                db = self._idle.pop()
            except IndexError:
                return None
            try:
                on_driver(db, begin)
                if self.database.is_current(db.connection.dbapi_connection):
                    return db
            except (exc.DBAPIError, UnavailableError):
                had_died = getattr(db.connection.dbapi_connection, "closed", False)
                self._salvage(db)
                if not had_died:
                    raise
            else:
                _discard(db)


def once_per_snapshot(db: Connection, key: Hashable, query: Callable[[], T]) -> T:
    """Reads that share a transaction see one moment, so they can share a result. Writes can't."""
    results: dict[Hashable, T] | None = db.info.get(_SNAPSHOT)
    if results is None:
        return query()
    if key not in results:
        results[key] = query()
    return results[key]


def was_refused(error: BaseException) -> bool:
    """Whether a write that raised this surely changed nothing, so its objects may be deleted."""
    return isinstance(error, StrongroomError) and not isinstance(error, UnavailableError)


def _discard(db: Connection) -> None:
    """Close the driver's connection, which also rolls back."""
    db.invalidate()
    db.close()


class _Queue:
    """Sends waiting transactions to its thread as a group.

    Only the event loop touches its state.
    """

    def __init__(
        self, name: str, run_all: Callable[[Sequence[Transaction[Any]]], list[_Outcome]]
    ) -> None:
        self._thread = Threads(1, name, cores.pin)
        self._run_all = run_all
        self._waiting: list[tuple[Transaction[Any], asyncio.Future[_Outcome]]] = []
        self._served_by: asyncio.AbstractEventLoop | None = None
        """The loop that is about to send a group, or is waiting for one."""

    def __len__(self) -> int:
        return len(self._waiting)

    async def run(self, transaction: Transaction[T]) -> T:
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        context = copy_context()  # The context holds the request's id, for the log.
        self._waiting.append((lambda db: context.run(transaction, db), future))
        if self._served_by is not loop:
            self._served_by = loop
            # Others may join the group in this iteration of the loop.
            loop.call_soon(self._send_group)
        return _unwrap(transaction, await future)

    def close(self) -> None:
        self._thread.close()

    def _send_group(self) -> None:
        if not self._waiting:
            self._served_by = None
            return
        transactions, futures = zip(*self._waiting[:_MOST_SHARING], strict=True)
        del self._waiting[:_MOST_SHARING]
        running = self._thread.start(partial(self._run_all, transactions))
        running.add_done_callback(partial(self._answer, futures))

    def _answer(
        self, futures: Sequence[asyncio.Future[_Outcome]], ran: asyncio.Future[list[_Outcome]]
    ) -> None:
        error = ran.exception()
        outcomes = ran.result() if error is None else [(None, _unavailable(error)) for _ in futures]
        for future, outcome in zip(futures, outcomes, strict=True):
            if not future.cancelled():
                future.set_result(outcome)
        # The callers just answered get to queue their next transactions first.
        ran.get_loop().call_soon(self._send_group)


def _attempt(transaction: Transaction[Any], db: Connection) -> _Outcome:
    try:
        return transaction(db), None
    except Exception as error:
        if type(error) in _DATABASE_FAILED:
            raise  # The database itself failed, and may have dropped the whole group's work.
        if getattr(getattr(error, "orig", None), "sqlstate", None) == _NO_PRIVILEGE:
            return None, _unavailable(error)
        if isinstance(error, exc.DataError):
            return None, InvalidRequestError("A text holds a zero byte, or a number is too large.")
        return None, error


def _attempt_apart(transaction: Transaction[Any], db: Connection) -> _Outcome:
    on_driver(db, "SAVEPOINT one")
    outcome = _attempt(transaction, db)
    if outcome[1] is None:
        totals.flush(db)
    else:
        totals.discard(db)
        on_driver(db, "ROLLBACK TO one")
    on_driver(db, "RELEASE one")
    return outcome


def _unwrap(_: Transaction[T], outcome: _Outcome) -> T:
    result, error = outcome
    if error is not None:
        raise error
    return cast("T", result)


def _unavailable(error: BaseException) -> UnavailableError:
    if isinstance(error, UnavailableError):
        return error
    return UnavailableError("The catalogue can't be used.", str(getattr(error, "orig", error)))
