"""Answers the questions of the monitoring routes: readiness, devices, status and metrics."""

import asyncio
import hmac
from dataclasses import replace
from typing import Any

from app.monitoring import exposition, status, verdicts
from app.monitoring.collector import MetricsCollector, Totals
from app.monitoring.figures import Figures, Unknown
from app.monitoring.probes import Probe
from app.monitoring.verdicts import Check
from app.runtime.errors import StrongroomError
from app.runtime.settings import secret_from
from app.store.store import Store
from offload import relief
from offload.scheduler.health import State
from offload.scheduler.member import DeviceStatus
from offload.suites import SUITES

_READY_SECONDS = 4
_FIGURE_SECONDS = 2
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
        self._figure_probes = {
            name: Probe(read, _FIGURE_SECONDS, "It") for name, read in status.readers(store).items()
        }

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
        figures = await self._figures()
        totals = await self._collector.totals(self._store)
        return await asyncio.to_thread(exposition.render, totals, figures, self._store.settings)

    async def checks(self) -> list[Check]:
        return verdicts.of(await self._figures(), self._store.settings)

    async def _figures(self) -> Figures:
        """The others matter most when one of them hangs."""
        found = await asyncio.gather(*map(_figure_of, self._figure_probes.values()))
        return Figures(**dict(zip(self._figure_probes, found, strict=True)))


async def _figure_of(probe: Probe[Any]) -> Any:
    try:
        return await probe.ask()
    except StrongroomError as error:
        return Unknown(str(error))


def _over_all_workers(own: DeviceStatus, totals: Totals) -> DeviceStatus:
    """Each worker judges a device for itself, so the worst of their states is shown."""
    device = replace(own, bytes_done=totals.count("device_bytes", own.name, own.kind))
    for state in _WORST_FIRST[: _WORST_FIRST.index(own.state)]:
        if count := totals.gauges.get(("device_state", own.name, own.kind, state)):
            detail = f"It is {state} in {count} of {totals.gauges['workers',]} workers."
            return replace(device, state=state, detail=detail)
    return device
