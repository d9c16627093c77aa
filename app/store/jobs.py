"""Work that one process of the whole installation does now and then."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from sqlalchemy import Connection, insert, select, update

from app.db.locks import InUseError
from app.db.schema import jobs
from app.runtime.clock import SECOND, now
from app.runtime.errors import DiskFullError, StrongroomError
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

    async def begin_if_due() -> bool:
        times = await _times(store, name)
        if times is not None and (within(times[0], seconds) or within(times[1], soon)):
            return False
        await _note_try(store, name)
        return times is not None

    while True:
        await asyncio.sleep(min(seconds / 4, _LOOK_SECONDS))
        await _try(store, name, begin_if_due, work)


async def repeat_when_due(
    store: Store, name: str, seconds: float, is_due: Callable[[int | None], bool], work: Work
) -> None:
    """`is_due` takes the time at which the job last finished. That is about every `seconds`.

    A job that is due runs at the server's start, even if it has just failed: the cause may have
    been a setting.
    """
    soon = 0.0
    own_times: list[int | None] = [None, None]  # For when a full disk keeps them out of the table.

    async def begin_if_due() -> bool:
        shared_times = await _times(store, name) or (None, None)
        for finished_at, tried_at in (shared_times, own_times):
            has_just_failed = within(tried_at, soon) and (tried_at or 0) > (finished_at or 0)
            if has_just_failed or not is_due(finished_at):
                return False
        own_times[1] = now()
        with contextlib.suppress(DiskFullError):
            await _note_try(store, name)
        return True

    async def work_and_note() -> Result:
        result = await work()
        own_times[0] = now()
        return result

    while True:
        await _try(store, name, begin_if_due, work_and_note)
        soon = min(seconds, _FIRST_AFTER_SECONDS)
        await asyncio.sleep(min(seconds / 4, _LOOK_SECONDS))


async def _try(
    store: Store, name: str, begin_if_due: Callable[[], Awaitable[bool]], work: Work
) -> None:
    try:
        async with store.holding(f"job {name}"):
            if await begin_if_due():
                result = await work()
                await store.catalogue.write(lambda db: record(db, name, result))
    except InUseError:
        pass
    except (OSError, StrongroomError) as error:
        log.warning("The job %s will be tried again: %s", name, error)
    except Exception:
        log.exception("The job %s failed, and will be tried again.", name)


async def _times(store: Store, name: str) -> tuple[int | None, int | None] | None:
    query = select(jobs).where(jobs.c.name == name)
    row = await store.catalogue.read(lambda db: db.execute(query).first())
    return None if row is None else (row.finished_at, row.tried_at)


async def _note_try(store: Store, name: str) -> None:
    await store.catalogue.write(lambda db: _change(db, name, tried_at=now()))


def within(moment: int | None, seconds: float) -> bool:
    """Whether the moment is that near, either way, so a clock once far ahead delays no job."""
    return moment is not None and abs(now() - moment) < seconds * SECOND


def _change(db: Connection, name: str, **fields: object) -> None:
    if not db.execute(update(jobs).where(jobs.c.name == name).values(fields)).rowcount:
        db.execute(insert(jobs).values(name=name, **fields))
