"""The caller's spaces, and what fills them."""

from fastapi import APIRouter
from sqlalchemy import Connection

from app.access import members
from app.access.rights import Role
from app.api.auth import SignedIn
from app.api.rest.access import ReadableSpace
from app.api.rest.schemas import SpaceInfo, SpaceList, UsageInfo
from app.db import spaces
from app.http.context import OpenStore

router = APIRouter(prefix="/api/v1", tags=["spaces"])


@router.get("/spaces")
async def list_spaces(caller: SignedIn, store: OpenStore) -> SpaceList:
    """The home, then the caller's teams by name."""

    def describe(db: Connection, name: str | None, space_id: bytes, role: Role) -> SpaceInfo:
        used, quota = spaces.usage(db, space_id)
        return SpaceInfo(
            id=space_id.hex(),
            name=name,
            kind="home" if name is None else "team",
            role=role,
            used=used,
            quota=quota,
        )

    def look(db: Connection) -> SpaceList:
        teams = members.teams_of(db, store.vault.ring, caller.account.id)
        home = describe(db, None, caller.account.home_id, "write")
        return SpaceList(items=[home, *(describe(db, *team) for team in teams)])

    return await store.catalogue.read(look)


@router.get("/usage")
async def get_usage(space: ReadableSpace) -> UsageInfo:
    """What counts towards the space's quota."""

    def look(db: Connection) -> UsageInfo:
        used, quota = spaces.usage(db, space.id)
        return UsageInfo(used=used, quota=quota, **spaces.breakdown(db, space.id))

    return await space.store.on_thread(space.store.catalogue.read_now, look)
