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
from typing import Any, NamedTuple, TypeVar, cast

from sqlalchemy import Connection, exc

from app.db import open_edits, totals
from app.db.database import Database
from app.db.statements import on_driver
from app.runtime.errors import DiskFullError, InvalidRequestError, StrongroomError, UnavailableError
from app.runtime.groups import Groups, Outcome

T = TypeVar("T")
Transaction = Callable[[Connection], T]


class _Write(NamedTuple):
    transaction: Transaction[Any]
    within: bytes | None


MOST_CONNECTIONS = 8
"""One each for the reading and the writing thread, and the rest for callers' own threads."""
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
        self._readers = Groups("catalogue-read", partial(_or_unavailable, self._read_all))
        self._writers = Groups("catalogue-write", partial(_or_unavailable, self._write_all))

    def read(self, transaction: Transaction[T]) -> asyncio.Future[T]:
        """Run a short query."""
        return self._readers.submit(_in_context(transaction))

    def write(
        self, transaction: Transaction[T], *, within: bytes | None = None
    ) -> asyncio.Future[T]:
        """The future ends once the change is durable.

        After `UnavailableError` or a cancellation the change may or may not have been made. After
        any other error it has not.

        `within` is the id of the one space, or other set of rows, that the transaction changes. It
        may then use `open_edits`, and in PostgreSQL it takes no turns with those within others.
        """
        return self._writers.submit(_Write(_in_context(transaction), within))

    def read_now(self, transaction: Transaction[T]) -> T:
        """`read`, on the caller's thread: for commands, and queries too long to share a queue."""
        with self._turn():
            return _unwrap(transaction, self._read_all([transaction])[0])

    def write_now(self, transaction: Transaction[T]) -> T:
        with self._turn():
            return _unwrap(transaction, self._write_all([_Write(transaction, None)])[0])

    def put_between(self, stage: Groups[Any]) -> None:
        """Have a request's reads, its work in that stage and its writes keep in step."""
        stage.follow(self._readers)
        self._writers.follow(self._readers, stage)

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

    def _read_all(self, transactions: Sequence[Transaction[Any]]) -> list[Outcome]:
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

    def _write_all(self, writes: Sequence[_Write]) -> list[Outcome]:
        for _ in range(2):
            try:
                return self._commit(writes)
            except exc.DBAPIError as error:
                if not self.database.is_full(error.orig):
                    return [(None, _unavailable(error)) for _ in writes]
                self.database.make_room()
        return [(None, DiskFullError()) for _ in writes]

    def _commit(self, writes: Sequence[_Write]) -> list[Outcome]:
        """Savepoints are slow, so a group gets them only when it is run again after a failure."""
        begin = self.database.begin_write({each.within for each in writes})
        with self.database.writer_lock(), self._begun(begin) as db:
            _discard_pending(db)
            results, error = _attempt(partial(_run_together, writes), db)
            if error is None:
                return [(result, None) for result in results]
            _discard_pending(db)
            on_driver(db, "ROLLBACK")
            on_driver(db, "BEGIN" if len(writes) == 1 else begin)
            return [_attempt_apart(each, db) for each in writes] if writes[1:] else [(None, error)]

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
        db.info.pop(_SNAPSHOT, None)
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


def _attempt(transaction: Transaction[Any], db: Connection) -> Outcome:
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


def _run_together(writes: Sequence[_Write], db: Connection) -> list[Any]:
    results = []
    for transaction, within in writes:
        if within is None:
            open_edits.finish(db)
        results.append(transaction(db))
    open_edits.finish(db)
    totals.flush(db)
    return results


def _attempt_apart(write: _Write, db: Connection) -> Outcome:
    on_driver(db, "SAVEPOINT one")
    results, error = _attempt(partial(_run_together, [write]), db)
    if error is not None:
        _discard_pending(db)
        on_driver(db, "ROLLBACK TO one")
    on_driver(db, "RELEASE one")
    return results and results[0], error


def _discard_pending(db: Connection) -> None:
    open_edits.discard(db)
    totals.discard(db)


def _or_unavailable(
    do: Callable[[Sequence[T]], list[Outcome]], group: Sequence[T]
) -> list[Outcome]:
    try:
        return do(group)
    except Exception as error:
        return [(None, _unavailable(error)) for _ in group]


def _in_context(transaction: Transaction[T]) -> Transaction[T]:
    """The context holds the request's id, for the log."""
    context = copy_context()
    return lambda db: context.run(transaction, db)


def _unwrap(_: Transaction[T], outcome: Outcome) -> T:
    result, error = outcome
    if error is not None:
        raise error
    return cast("T", result)


def _unavailable(error: BaseException) -> UnavailableError:
    if isinstance(error, UnavailableError):
        return error
    return UnavailableError("The catalogue can't be used.", str(getattr(error, "orig", error)))
