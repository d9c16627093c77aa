"""Listing folders."""

import base64

from fastapi import APIRouter

from app.errors import InvalidRequestError
from app.files.access import FolderPath, ReadableSpace
from app.files.schemas import Item, Listing, PageSize

router = APIRouter(prefix="/api/v1", tags=["folders"])


@router.get("/folders/{path:text}")
async def list_folder(
    space: ReadableSpace, target: FolderPath, cursor: str | None = None, limit: PageSize = 1000
) -> Listing:
    """A folder's files and folders, in the order of their names. The top folder's path is empty."""
    page = await space.store.list(space.id, target, _read_cursor(cursor), limit)
    return Listing(
        items=[Item.of(name, node) for name, node in page.items],
        next_cursor=_cursor(page.items[-1][0]) if page.more else None,
    )


@router.get("/folders", include_in_schema=False)
async def list_top_folder(
    space: ReadableSpace, cursor: str | None = None, limit: PageSize = 1000
) -> Listing:
    return await list_folder(space, (), cursor, limit)


def _cursor(name: str) -> str:
    return base64.urlsafe_b64encode(name.encode()).decode().rstrip("=")


def _read_cursor(cursor: str | None) -> str | None:
    if not cursor:
        return None
    try:
        return base64.b64decode(cursor + "=" * (-len(cursor) % 4), "-_", validate=True).decode()
    except ValueError:
        raise InvalidRequestError("The cursor is not one that a listing gave.") from None
