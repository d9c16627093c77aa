"""The devices, and health checks."""

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import select

from app.accounts.auth import SignedIn
from app.errors import UnavailableError
from app.http.context import OpenStore
from app.storage.schema import stores
from app.vault.vault import newest_ring
from offload.devices.contract import Kind
from offload.scheduler.core import State

router = APIRouter(tags=["operation"])


class DeviceInfo(BaseModel):
    name: str
    kind: Kind
    state: State
    suites: list[str]
    detail: str = Field(description="What the device is, or why it is not ready.")
    bytes_done: int | None = Field(description="For administrators: it shows others' traffic.")


class Health(BaseModel):
    status: str = "ok"


@router.get("/api/v1/devices")
async def list_devices(caller: SignedIn, store: OpenStore) -> list[DeviceInfo]:
    return [
        DeviceInfo(
            name=device.name,
            kind=device.kind,
            state=device.state,
            suites=list(device.suites),
            detail=device.detail,
            bytes_done=device.bytes_done if caller.account.is_admin else None,
        )
        for device in store.scheduler.devices()
    ]


@router.get("/healthz")
async def healthz() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
async def readyz(store: OpenStore) -> Health:
    """The catalogue and the store can be read."""
    await store.catalogue.read(lambda db: db.scalar(select(stores.c.id)))
    if await store.on_thread(newest_ring, store.vault.objects) is None:
        raise UnavailableError("The store's key ring can't be found.")
    return Health()
