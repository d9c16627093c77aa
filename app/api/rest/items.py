"""One file or folder, and the links that would notice a change to it."""

from fastapi import APIRouter, Request

from app.api.mounts import Files, file_path
from app.api.preconditions import ItemId, as_id
from app.api.rest.schemas import ItemDetails
from app.links import service as links

router = APIRouter(prefix="/api/v1", tags=["files"])


@router.get("/items/{path:text}")
async def get_item(fs: Files, request: Request, path: str, item_id: ItemId = None) -> ItemDetails:
    """A file or folder as a listing gives it. A team's reader is told only of their own links."""
    item = await fs.stat(file_path(request, path), as_id(item_id))
    within, above = await links.count(fs, item)
    return ItemDetails.of(item, links=within, links_above=above)
