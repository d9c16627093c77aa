"""Listing folders, and searching them by name."""

import base64
import re
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel

from app.api.audit_trail import note
from app.api.rest.access import FolderPath, ReadableSpace
from app.api.rest.schemas import FolderListing, Item, PageSize, PlacedItem
from app.fs import paths, search
from app.fs.listing import BY_NAME, Order, Position, Sort
from app.fs.paths import TreePath
from app.runtime.errors import InvalidRequestError
from app.store.store import Store

router = APIRouter(prefix="/api/v1", tags=["folders"])


class SearchResults(BaseModel):
    items: list[PlacedItem]
    next_cursor: str | None


async def _order(
    sort: Annotated[Sort, Query(description="Names settle ties. A folder's size is 0.")] = "name",
    order: Literal["asc", "desc"] = "asc",
    folders_first: Annotated[bool, Query(description="In either order.")] = False,
) -> Order:
    return Order(sort, order == "desc", folders_first)


AskedOrder = Annotated[Order, Depends(_order)]


@router.get("/folders/{path:text}")
async def list_folder(
    space: ReadableSpace,
    target: FolderPath,
    order: AskedOrder,
    cursor: str | None = None,
    limit: PageSize = 1000,
) -> FolderListing:
    """A folder's files and folders. The top folder's path is empty.

    Send a cursor with the same order as the request that gave it.
    """
    return await page_of(space.store, space.id, target, cursor, limit, order)


@router.get("/folders", include_in_schema=False)
async def list_top_folder(
    space: ReadableSpace, order: AskedOrder, cursor: str | None = None, limit: PageSize = 1000
) -> FolderListing:
    note(path="")
    return await page_of(space.store, space.id, (), cursor, limit, order)


@router.get("/search")
async def search_names(
    space: ReadableSpace,
    q: Annotated[str, Query(min_length=1, description="Case and normal form are ignored.")],
    path: Annotated[str, Query(description="The folder to look under.")] = "",
    cursor: str | None = None,
    limit: PageSize = 1000,
) -> SearchResults:
    """The files and folders whose names contain `q`, by name. The trash is left out."""
    note(path=path, detail=q)
    after = None
    if cursor:
        node_id, name = _read_cursor(cursor, "([0-9a-f]{32})/(.*)")
        after = search.Position(name, bytes.fromhex(node_id))
    top = paths.parse(path.removesuffix("/"))
    items, end = await space.store.search(space.id, top, q, after, limit)
    return SearchResults(
        items=[PlacedItem.at(place, node) for place, node in items],
        next_cursor=_cursor(f"{end.node_id.hex()}/{end.name}") if end else None,
    )


async def page_of(
    store: Store,
    space_id: bytes,
    path: TreePath,
    cursor: str | None,
    limit: int,
    order: Order = BY_NAME,
) -> FolderListing:
    after = _position(cursor, order) if cursor else None
    items, end, folder_id = await store.list(space_id, path, after, limit, order)
    return FolderListing(
        id=folder_id.hex(),
        items=[Item.of(name, node) for name, node in items],
        next_cursor=_listing_cursor(end, order) if end else None,
    )


def _listing_cursor(end: Position, order: Order) -> str:
    if order == BY_NAME:
        return _cursor(end.name)
    return _cursor(f"{_label(order)}/{end.is_folder:d}/{end.value}/{end.name}")


def _position(cursor: str, order: Order) -> Position:
    if order == BY_NAME:
        return Position(_read_cursor(cursor, "([^/]*)")[0])
    is_folder, value, name = _read_cursor(cursor, _label(order) + "/([01])/(-?[0-9]{1,19})/(.*)")
    return Position(name, is_folder == "1", int(value))


def _label(order: Order) -> str:
    return f"{order.sort}{order.descending:d}{order.folders_first:d}"


def _cursor(text: str) -> str:
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def _read_cursor(cursor: str, pattern: str) -> tuple[str, ...]:
    try:
        text = base64.b64decode(cursor + "=" * (-len(cursor) % 4), "-_", validate=True).decode()
    except ValueError:
        text = ""
    if not text or not (match := re.fullmatch(pattern, text)):
        raise InvalidRequestError("The cursor is not one that a listing in this order gave.")
    return match.groups()
