"""Collects one worker's metrics into the shared memory, and reads the totals of all workers."""

import asyncio
import time
from bisect import bisect_left
from typing import NamedTuple, get_args

from app.audit.recorder import Recorder
from app.http.middleware import Exchange
from app.monitoring.shared_metrics import Key, SharedMetrics
from app.runtime import logs
from app.store.store import Store
from offload.scheduler.health import State

LATENCY_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)
"""The upper bounds of the latency histogram's buckets, in seconds."""
MICROSECONDS, RECEIVED, SENT, BUCKETS = range(4)
"""The cells of a request's row. The buckets, one more than the bounds, come last."""

_PUBLISH_SECONDS = 0.1
_STUCK_WORKER_SECONDS = 1


class Totals(NamedTuple):
    counters: dict[Key, list[int]]
    gauges: dict[Key, int]

    def count(self, *key: str) -> int:
        return self.counters.get(key, [0])[0]


class MetricsCollector:
    def __init__(self, shared: SharedMetrics, recorder: Recorder) -> None:
        self._shared = shared
        self._recorder = recorder
        self._published: dict[Key, int] = {}

    def count_request(self, exchange: Exchange) -> None:
        # Any method can be tried on any route, and a row for each would fill the slot.
        route = "-" if exchange.status == 405 else exchange.route
        cells = self._shared.cells(("request", exchange.method, route, str(exchange.status)))
        cells[MICROSECONDS] += int(exchange.seconds * 1e6)
        cells[RECEIVED] += exchange.received
        cells[SENT] += exchange.sent
        cells[BUCKETS + bisect_left(LATENCY_BOUNDS, exchange.seconds)] += 1

    async def keep_publishing(self, store: Store) -> None:
        """Any worker may be the one that answers a scrape, and needs this worker's values."""
        while store.settings.workers > 1:
            self.publish(store)
            await asyncio.sleep(_PUBLISH_SECONDS)

    def publish(self, store: Store) -> None:
        """Copy to the shared memory what other parts of this process count for themselves."""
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
            self._shared.cells(key)[0] += max(total - self._published.get(key, 0), 0)
        self._published |= totals
        self._shared.set_gauges(gauges)

    async def totals(self, store: Store) -> Totals:
        """Waits until each other worker has published again, so that no total is out of date."""
        updates, deadline = self._shared.gauge_updates, time.monotonic() + _STUCK_WORKER_SECONDS
        before = updates().items()
        while before & updates().items() and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(_PUBLISH_SECONDS / 4)
        self.publish(store)
        return Totals(*self._shared.totals())
