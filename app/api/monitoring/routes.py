"""The devices, health checks and metrics."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from app.api import auth
from app.api.auth import Administrator, Authenticated
from app.api.monitoring.device_schemas import DeviceInfo
from app.http.server.protocol import IS_STOPPING
from app.monitoring.exposition import MEDIA_TYPE
from app.monitoring.service import MonitoringService
from app.monitoring.verdicts import Level
from app.runtime.errors import UnavailableError

router = APIRouter(tags=["operation"])


async def _service(request: Request) -> MonitoringService:
    service: MonitoringService = request.app.state.monitoring
    return service


Monitoring = Annotated[MonitoringService, Depends(_service)]


class Health(BaseModel):
    status: str = "ok"


class CheckInfo(BaseModel):
    name: str
    title: str
    level: Level
    summary: str
    advice: str = Field(description="What to do. It is empty if all is well.")


class Status(BaseModel):
    items: list[CheckInfo]


@router.get("/api/v1/status")
async def read_status(_: Administrator, monitoring: Monitoring) -> Status:
    """A verdict on the last backup and scrub, the master key's export, and the disks."""
    checks = await monitoring.checks()
    return Status(items=[CheckInfo(title=each.title, **each._asdict()) for each in checks])


@router.get("/api/v1/devices")
async def list_devices(caller: Authenticated, monitoring: Monitoring) -> list[DeviceInfo]:
    """Each device, with its state and its work over all of this server's workers."""
    live = caller.account.is_admin and not caller.is_for_files_only
    about_gpus = await monitoring.about_gpus()
    return [DeviceInfo.of(status, about_gpus, live=live) for status in await monitoring.devices()]


@router.get("/healthz")
async def healthz() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
async def readyz(request: Request, monitoring: Monitoring) -> Health:
    """The catalogue, the store and the key work. If one of them hangs, this still answers."""
    if IS_STOPPING in request.scope["state"]:
        raise UnavailableError("The server is about to stop.")
    await monitoring.require_ready()
    return Health()


@router.get(
    "/metrics", response_class=PlainTextResponse, openapi_extra={"security": [{"token": []}]}
)
async def metrics(request: Request, monitoring: Monitoring) -> Response:
    """For Prometheus, with STRONGROOM_METRICS_TOKEN or an administrator's token."""
    if not monitoring.is_metrics_token((auth.bearer_token(request) or "").encode("latin-1")):
        await auth.administrator(request, await auth.authenticate(request))
    return Response(await monitoring.metrics(), media_type=MEDIA_TYPE)
