"""Keeps all the servers of an installation within PostgreSQL's limit on connections.

The limit is cut into shares, each enough for one worker. A server holds a lock for each share that
it may need, and one share is left over for commands and scheduled jobs.
"""

import contextlib
from collections.abc import Iterator
from itertools import islice

from sqlalchemy import Connection

from app.db.catalogue import MOST_CONNECTIONS, Catalogue
from app.db.sqlite import Sqlite
from app.runtime.errors import StartError

SHARE = MOST_CONNECTIONS + 2
"""A worker's connections, the one for its locks, and its part of the two that its parent keeps."""

_LIMIT = """
    SELECT least(
        current_setting('max_connections')::int
            - current_setting('superuser_reserved_connections')::int
            - coalesce(current_setting('reserved_connections', true)::int, 0),
        (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user),
        (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database()))
"""


def limit(db: Connection) -> int:
    return int(db.exec_driver_sql(_LIMIT).scalar_one())


def most_workers(connections: int) -> int:
    """One worker may always start, since it needs few connections until it is very busy."""
    return max(1, connections // SHARE - 1)


@contextlib.contextmanager
def reserved(catalogue: Catalogue, workers: int) -> Iterator[None]:
    """Hold a share for each worker, or refuse. The locks are shared, so they outlast an outage."""
    with contextlib.ExitStack() as held:
        if workers and not isinstance(catalogue.database, Sqlite):
            connections, locks = catalogue.read_now(limit), catalogue.locks
            names = (f"connections {number}" for number in range(most_workers(connections)))
            with locks.wait_for("connections"):
                free = list(islice(filter(locks.is_free, names), workers))
                if len(free) < workers:
                    raise StartError(_refusal(connections, workers, len(free)))
                for name in free:
                    held.enter_context(locks.wait_for(name, shared=True))
        yield


def _refusal(connections: int, workers: int, free: int) -> str:
    most = most_workers(connections)
    return (
        f"PostgreSQL allows {connections} connections, which is enough for {most} workers. Other "
        f"servers run {most - free}, and this one wants {workers}. Lower STRONGROOM_WORKERS or the "
        "number of replicas, or raise max_connections (and any CONNECTION LIMIT) by "
        f"{SHARE * (most - free + workers + 1) - connections}."
    )
