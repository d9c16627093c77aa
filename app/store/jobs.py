"""Work that one process of the whole installation does now and then."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from sqlalchemy import Connection, insert, select, update

from app.db.locks import InUseError
from app.db.schema import jobs
from app.runtime.clock import SECOND, now
from app.runtime.errors import StrongroomError
from app.store.store import Store

log = logging.getLogger(__name__)

Result = dict[str, Any]
Work = Callable[[], Awaitable[Result]]

_FIRST_AFTER_SECONDS = 600
"""The wait before a job's first run, and before a job that failed is tried again."""
_LOOK_SECONDS = 60


class Run(NamedTuple):
    finished_at: int
    result: Result


def last(db: Connection, name: str) -> Run | None:
    row = db.execute(select(jobs).where(jobs.c.name == name)).first()
    return None if row is None or row.finished_at is None else Run(row.finished_at, row.result)


def record(db: Connection, name: str, result: Result) -> None:
    _change(db, name, finished_at=now(), result=result)


async def repeat(store: Store, name: str, seconds: float, work: Work) -> None:
    soon = min(seconds, _FIRST_AFTER_SECONDS)
    while True:
        await asyncio.sleep(min(seconds / 4, _LOOK_SECONDS))
        try:
            async with store.holding(f"job {name}"):
                if await _begin_if_due(store, name, seconds, soon):
                    await _record(store, name, await work())
        except InUseError:
            pass
        except (OSError, StrongroomError) as error:
            log.warning("The job %s will be tried again: %s", name, error)
        except Exception:
            log.exception("The job %s failed, and will be tried again.", name)


async def _begin_if_due(store: Store, name: str, seconds: float, soon: float) -> bool:
    query = select(jobs).where(jobs.c.name == name)
    row = await store.catalogue.read(lambda db: db.execute(query).first())
    if row is not None and (within(row.finished_at, seconds) or within(row.tried_at, soon)):
        return False
    await store.catalogue.write(lambda db: _change(db, name, tried_at=now()))
    return row is not None


async def _record(store: Store, name: str, result: Result) -> None:
    await store.catalogue.write(lambda db: record(db, name, result))


def within(moment: int | None, seconds: float) -> bool:
    """Whether the moment is that near, either way, so a clock once far ahead delays no job."""
    return moment is not None and abs(now() - moment) < seconds * SECOND


def _change(db: Connection, name: str, **fields: object) -> None:
    if not db.execute(update(jobs).where(jobs.c.name == name).values(fields)).rowcount:
        db.execute(insert(jobs).values(name=name, **fields))
