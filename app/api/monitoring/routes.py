"""The devices, health checks and metrics."""

import asyncio
import contextlib
import hmac
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from app.api import auth
from app.api.auth import SignedIn
from app.api.monitoring.device_schemas import DeviceInfo
from app.http.context import OpenStore
from app.monitoring import exposition
from app.monitoring.figures import Sums
from app.monitoring.monitor import Monitoring
from app.runtime.errors import StrongroomError
from offload.scheduler.health import State
from offload.scheduler.member import DeviceStatus

router = APIRouter(tags=["operation"])

_WORST_FIRST: tuple[State, ...] = ("retired", "resting", "absent", "testing", "ready")


class Health(BaseModel):
    status: str = "ok"


@router.get("/api/v1/devices")
async def list_devices(caller: SignedIn, store: OpenStore, monitor: Monitoring) -> list[DeviceInfo]:
    """Over all of this server's workers."""
    sums, live = await monitor.figures.sums(store), caller.account.is_admin
    return [DeviceInfo.of(_over_all(own, sums), live=live) for own in store.scheduler.devices()]


def _over_all(own: DeviceStatus, sums: Sums) -> DeviceStatus:
    """Each worker judges a device for itself. It is ready only if it is for all of them."""
    status = replace(own, bytes_done=sums.count("device_bytes", own.name, own.kind))
    for state in _WORST_FIRST[: _WORST_FIRST.index(own.state)]:
        if count := sums.gauges.get(("device_state", own.name, own.kind, state)):
            detail = f"It is {state} in {count} of {sums.gauges['workers',]} workers."
            return replace(status, state=state, detail=detail)
    return status


@router.get("/healthz")
async def healthz() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
async def readyz(monitor: Monitoring) -> Health:
    """The catalogue, the store and the key work. If one of them hangs, this still answers."""
    await monitor.readiness.ask()
    return Health()


@router.get(
    "/metrics", response_class=PlainTextResponse, openapi_extra={"security": [{"token": []}]}
)
async def metrics(request: Request, store: OpenStore, monitor: Monitoring) -> Response:
    """For Prometheus, with STRONGROOM_METRICS_TOKEN or an administrator's token."""
    sent = (auth.bearer_token(request) or "").encode("latin-1")
    if not monitor.token or not hmac.compare_digest(sent, monitor.token):
        await auth.administrator(await auth.authenticate(request))
    runs = {}
    with contextlib.suppress(StrongroomError):  # The rest matters most when the catalogue is gone.
        runs = await monitor.last_runs.ask()
    text = await asyncio.to_thread(exposition.render, await monitor.figures.sums(store), runs)
    return Response(text, media_type=exposition.MEDIA_TYPE)
