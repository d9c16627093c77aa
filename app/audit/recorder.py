"""Keeps events in memory as requests end, and writes them in batches.

No request waits for the log or fails with it. While it can't be written, events wait up to a bound.
Whatever is left out is counted, and the counts go into the log itself.
"""

import asyncio
import contextlib
import logging
import shutil
from collections import Counter, deque
from functools import partial

from app.audit import rows
from app.audit.events import Event
from app.audit.rate_limit import AuditRateLimit
from app.audit.rows import Batch
from app.db import reserve
from app.runtime.clock import now
from app.runtime.errors import DiskFullError, StrongroomError
from app.store import jobs
from app.store.store import Store

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1
_REPORT_SECONDS = 60
_PRUNE_SECONDS = 3600
_LAST_WAIT_SECONDS = 5
_ROW_WEIGHT = 128 << 10
_MOST_WEIGHT = 16 << 20
"""Some 50,000 events. Anonymous callers get half, so that they can't crowd out the accounts."""
_LEAST_FREE = 2 * reserve.SIZE
"""Below this the log would eat the room that is kept for signing in and deleting."""
_BACKLOG, _RATE_LIMIT = "backlog", "ration"
"""Why an event is dropped. The values are published, as labels of a metric."""
_WHY = {_BACKLOG: "the log could not be written", _RATE_LIMIT: "anonymous callers sent too many"}


class Recorder:
    """Only the event loop touches its state."""

    def __init__(self) -> None:
        self.written = 0
        self.dropped = Counter(dict.fromkeys(_WHY, 0))
        self._waiting: deque[Event] = deque()
        self._weight = 0
        self._batch: Batch | None = None
        self._batched = 0
        self._rate_limit = AuditRateLimit()
        self._unreported: Counter[tuple[str, str]] = Counter()
        self._unlogged = 0
        self._failing = False
        self._turn = asyncio.Lock()

    @property
    def waiting(self) -> int:
        return len(self._waiting) + self._batched

    def add(self, event: Event, *, is_anonymous: bool, is_part: bool = False) -> None:
        if self._weight >= (_MOST_WEIGHT // 2 if is_anonymous else _MOST_WEIGHT):
            self._drop(_BACKLOG, event)
        elif is_anonymous and not self._rate_limit.allow(event, is_part=is_part):
            self._drop(_RATE_LIMIT, event)
        else:
            self._keep(event)

    async def keep_writing(self, store: Store) -> None:
        """Write and prune until cancelled. Call `close` after that."""
        pruning = min(_PRUNE_SECONDS, max(store.settings.audit_days * 86400, 1))
        async with asyncio.TaskGroup() as group:
            group.create_task(jobs.repeat(store, "audit", pruning, partial(rows.prune, store)))
            group.create_task(self._keep_reporting())  # Its own task, since a write may hang.
            while True:
                await asyncio.sleep(_PAUSE_SECONDS)
                await self.write(store)

    async def write(self, store: Store) -> None:
        """Write what is waiting now, as far as that can be done."""
        async with self._turn:
            try:
                goal = self.written + self.waiting
                while self.written < goal:
                    await self._write_row(store)
            except Exception as error:
                if not self._failing:
                    why = str(error) if isinstance(error, StrongroomError) else None
                    message = "The audit log can't be written, and waits in memory. %s"
                    log.warning(message, why or "", exc_info=why is None)
                self._failing = True

    async def close(self, store: Store) -> None:
        self._report(last=True)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WAIT_SECONDS):
                await self.write(store)
                await self.write(store)  # Requests that were cut off have ended meanwhile.
        if self.waiting:
            log.error("%d events are lost from the audit log at shutdown.", self.waiting)

    async def _write_row(self, store: Store) -> None:
        if store.settings.database_url is None:
            usage = await asyncio.to_thread(shutil.disk_usage, store.settings.data)
            if usage.free < _LEAST_FREE:
                raise DiskFullError
        if self._batch is None:
            events = self._take()
            self._batch, self._batched = Batch.of(events), len(events)
        add = partial(rows.add, store=store, batch=self._batch)
        await store.catalogue.write(add, within=self._batch.id)
        self.written += self._batched
        self._batch, self._batched = None, 0
        if self._failing:
            log.info("The audit log is being written again.")
            self._failing = False

    def _take(self) -> list[Event]:
        events, weight, began = [], 0, self._waiting[0].time
        while self._waiting and weight < _ROW_WEIGHT:
            if not 0 <= self._waiting[0].time - began <= rows.LONGEST_SPAN:
                break
            events.append(self._waiting.popleft())
            weight += events[-1].weight
        self._weight -= weight
        return events

    def _keep(self, event: Event) -> None:
        self._waiting.append(event)
        self._weight += event.weight

    def _drop(self, reason: str, event: Event) -> None:
        self.dropped[reason] += 1
        self._unreported[reason, event.action] += 1
        self._unlogged += 1

    async def _keep_reporting(self) -> None:
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            self._report()
            self._rate_limit.drop_full_buckets()

    def _report(self, *, last: bool = False) -> None:
        if self._unlogged:
            log.warning("%d events were left out of the audit log.", self._unlogged)
            self._unlogged = 0
        if self._weight >= _MOST_WEIGHT and not last:
            return
        for reason, why in _WHY.items():
            counts = [
                f"{count} {action}"
                for (cause, action), count in sorted(self._unreported.items())
                if cause == reason
            ]
            if counts:
                detail = f"{', '.join(counts)}: {why}"
                self._keep(Event(now(), "audit.dropped", "failed", detail=detail))
        self._unreported.clear()
