"""Answers the questions of the monitoring routes: readiness, devices and metrics."""

import asyncio
import contextlib
import hmac
from dataclasses import replace

from sqlalchemy import Connection

from app.monitoring import exposition
from app.monitoring.collector import MetricsCollector, Totals
from app.monitoring.probes import Probe
from app.runtime.errors import StrongroomError
from app.runtime.settings import secret_from
from app.store import jobs
from app.store.store import Store
from offload import relief
from offload.scheduler.health import State
from offload.scheduler.member import DeviceStatus
from offload.suites import SUITES

_READY_SECONDS = 4
_JOBS_SECONDS = 2
_WORST_FIRST: tuple[State, ...] = ("retired", "resting", "absent", "testing", "ready", "standby")


class MonitoringService:
    def __init__(self, store: Store, collector: MetricsCollector) -> None:
        token = secret_from(store.settings.metrics_token, store.settings.metrics_token_file) or ""
        self._metrics_token = token.strip().encode()
        self._store = store
        self._collector = collector
        self._readiness = Probe(
            store.check_ready, _READY_SECONDS, "The catalogue, the store or the key"
        )
        self._last_runs = Probe(
            lambda: store.catalogue.read_now(_last_runs), _JOBS_SECONDS, "The catalogue"
        )

    async def require_ready(self) -> None:
        await self._readiness.ask()

    async def devices(self) -> list[DeviceStatus]:
        totals = await self._collector.totals(self._store)
        return [_over_all_workers(own, totals) for own in self._store.scheduler.devices()]

    async def about_gpus(self) -> str:
        settings, devices = self._store.settings, self._store.scheduler.devices()
        suite = SUITES[settings.cipher]
        return await self._store.on_thread(relief.about_gpus, suite, settings.verify, devices)

    def is_metrics_token(self, sent: bytes) -> bool:
        return bool(self._metrics_token) and hmac.compare_digest(sent, self._metrics_token)

    async def metrics(self) -> bytes:
        runs = {}
        # The other metrics matter most when the catalogue is unavailable.
        with contextlib.suppress(StrongroomError):
            runs = await self._last_runs.ask()
        totals = await self._collector.totals(self._store)
        return await asyncio.to_thread(exposition.render, totals, runs)


def _last_runs(db: Connection) -> dict[str, jobs.Run | None]:
    return {name: jobs.last(db, name) for name in exposition.JOBS}


def _over_all_workers(own: DeviceStatus, totals: Totals) -> DeviceStatus:
    """Each worker judges a device for itself, so the worst of their states is shown."""
    status = replace(own, bytes_done=totals.count("device_bytes", own.name, own.kind))
    for state in _WORST_FIRST[: _WORST_FIRST.index(own.state)]:
        if count := totals.gauges.get(("device_state", own.name, own.kind, state)):
            detail = f"It is {state} in {count} of {totals.gauges['workers',]} workers."
            return replace(status, state=state, detail=detail)
    return status
