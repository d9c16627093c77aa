"""The caller's spaces, and what fills them."""

from fastapi import APIRouter, Request

from app.api.auth import Authenticated
from app.api.mounts import Files, file_systems
from app.api.rest.schemas import SpaceInfo, SpaceList, UsageInfo

router = APIRouter(prefix="/api/v1", tags=["spaces"])


@router.get("/spaces")
async def list_spaces(caller: Authenticated, request: Request) -> SpaceList:
    """The home, the caller's teams by name, and the folders that are shared with the caller."""
    found = await file_systems(request).describe(caller.actor)
    return SpaceList(items=[SpaceInfo.of(space) for space in found])


@router.get("/usage")
async def get_usage(fs: Files) -> UsageInfo:
    """What counts towards the space's quota."""
    return UsageInfo(**(await fs.usage())._asdict())
