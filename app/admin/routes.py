"""The devices, and health checks."""

from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import select

from app.accounts.auth import SignedIn
from app.admin.schemas import DeviceInfo
from app.errors import UnavailableError
from app.http.context import OpenStore
from app.storage.schema import stores
from app.vault.vault import newest_ring

router = APIRouter(tags=["operation"])


class Health(BaseModel):
    status: str = "ok"


@router.get("/api/v1/devices")
async def list_devices(caller: SignedIn, store: OpenStore) -> list[DeviceInfo]:
    live = caller.account.is_admin
    return [DeviceInfo.of(status, live=live) for status in store.scheduler.devices()]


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
