"""Breaking the locks that drives have taken."""

from fastapi import APIRouter, Request

from app.api.mounts import Files, folder_path
from app.api.preconditions import ItemId, precondition_of

router = APIRouter(prefix="/api/v1", tags=["files"])


@router.delete("/locks/{path:text}", status_code=204)
async def break_locks(fs: Files, request: Request, path: str, item_id: ItemId = None) -> None:
    """End every lock that covers the item or lies in it, whoever holds it."""
    await fs.locks.break_all(folder_path(request, path), precondition_of(request, item_id))
