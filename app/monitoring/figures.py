"""What a worker puts into the tally, and the sums that it takes out."""

import asyncio
import time
from bisect import bisect_left
from typing import NamedTuple, get_args

from app.audit.recorder import Recorder
from app.http.middleware import Exchange
from app.monitoring.tally import Key, Tally
from app.runtime import logs
from app.store.store import Store
from offload.scheduler.health import State

BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)
MICROSECONDS, RECEIVED, SENT, BUCKETS = range(4)
"""Where a request's figures lie in its row. The buckets, one more than the bounds, come last."""

_ROUND_SECONDS = 0.1
_PATIENCE_SECONDS = 1


class Sums(NamedTuple):
    counters: dict[Key, list[int]]
    gauges: dict[Key, int]

    def count(self, *key: str) -> int:
        return self.counters.get(key, [0])[0]


class Figures:
    def __init__(self, tally: Tally, recorder: Recorder) -> None:
        self._tally = tally
        self._recorder = recorder
        self._posted: dict[Key, int] = {}

    def watch(self, exchange: Exchange) -> None:
        # Any method can be tried on any route, and a row for each would fill the sheet.
        route = "-" if exchange.status == 405 else exchange.route
        cells = self._tally.cells(("request", exchange.method, route, str(exchange.status)))
        cells[MICROSECONDS] += int(exchange.seconds * 1e6)
        cells[RECEIVED] += exchange.received
        cells[SENT] += exchange.sent
        cells[BUCKETS + bisect_left(BOUNDS, exchange.seconds)] += 1

    async def keep_posting(self, store: Store) -> None:
        """For the other workers' sake."""
        while store.settings.workers > 1:
            self.post(store)
            await asyncio.sleep(_ROUND_SECONDS)

    def post(self, store: Store) -> None:
        """Bring the tally up to date with what is counted elsewhere in this process."""
        recorder, waiting = self._recorder, store.catalogue.waiting()
        totals: dict[Key, int] = {("audit_written",): recorder.written}
        totals |= {("audit_dropped", why): count for why, count in recorder.dropped.items()}
        totals["log_dropped",] = logs.dropped()
        gauges: dict[Key, int] = {
            ("workers",): 1,
            ("audit_waiting",): recorder.waiting,
            ("catalogue_queue", "read"): waiting["read"],
            ("catalogue_queue", "write"): waiting["write"],
        }
        for device in store.scheduler.devices():
            totals["device_bytes", device.name, device.kind] = device.bytes_done
            gauges["device_queue", device.name, device.kind] = device.waiting
            for state in get_args(State):
                gauges["device_state", device.name, device.kind, state] = device.state == state
        for key, total in totals.items():
            self._tally.cells(key)[0] += max(total - self._posted.get(key, 0), 0)
        self._posted |= totals
        self._tally.set_gauges(gauges)

    async def sums(self, store: Store) -> Sums:
        """With all that any worker had done when this was called, unless that one is stuck."""
        before, deadline = self._tally.rounds().items(), time.monotonic() + _PATIENCE_SECONDS
        while before & self._tally.rounds().items() and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(_ROUND_SECONDS / 4)
        self.post(store)
        return Sums(*self._tally.sums())
