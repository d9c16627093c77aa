"""Listing folders, and searching them by name."""

import base64
import re
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel

from app.api.auth import Authenticated
from app.api.mounts import Files, folder_path
from app.api.rest.repeats import record_once
from app.api.rest.schemas import FolderListing, Item, PageSize, PlacedItem
from app.fs import paths, search
from app.fs.filesystem import FileSystem
from app.fs.listing import BY_NAME, Order, Position, Sort
from app.fs.paths import TreePath
from app.http.conditions import etag
from app.runtime.errors import InvalidRequestError

router = APIRouter(prefix="/api/v1", tags=["folders"])

_WORDS = "Case and accents are ignored. Without it, every name matches."


class SearchResults(BaseModel):
    items: list[PlacedItem]
    next_cursor: str | None


async def _order(
    sort: Annotated[Sort, Query(description="Names settle ties.")] = "name",
    order: Literal["asc", "desc"] = "asc",
    folders_first: Annotated[bool, Query(description="In either order.")] = False,
) -> Order:
    return Order(sort, order == "desc", folders_first)


AskedOrder = Annotated[Order, Depends(_order)]


@router.get("/folders/{path:text}")
async def list_folder(
    fs: Files,
    caller: Authenticated,
    request: Request,
    path: str,
    order: AskedOrder,
    cursor: str | None = None,
    limit: PageSize = 1000,
) -> FolderListing:
    """A folder's files and folders. The top folder's path is empty.

    Send a cursor with the same order as the request that gave it.
    """
    listing = await page_of(fs, folder_path(request, path), cursor, limit, order)
    record_once(caller, "list", listing.id, path)
    return listing


@router.get("/folders", include_in_schema=False)
async def list_top_folder(
    fs: Files,
    caller: Authenticated,
    request: Request,
    order: AskedOrder,
    cursor: str | None = None,
    limit: PageSize = 1000,
) -> FolderListing:
    return await list_folder(fs, caller, request, "", order, cursor, limit)


@router.get("/search")
async def search_names(
    fs: Files,
    caller: Authenticated,
    q: Annotated[str | None, Query(min_length=1, description=_WORDS)] = None,
    path: Annotated[str, Query(description="The folder to look under.")] = "",
    cursor: str | None = None,
    limit: PageSize = 1000,
) -> SearchResults:
    """The files and folders whose names hold each word of `q`, by name, but none in the trash."""
    after = None
    if cursor:
        node_id, name = _read_cursor(cursor, "([0-9a-f]{32})/(.*)")
        after = search.Position(name, bytes.fromhex(node_id))
    top = paths.parse(path.removesuffix("/"))
    items, end = await fs.search(top, q or "", after, limit)
    record_once(caller, "search", fs.context.space_id, fs.context.root_path, top, q)
    return SearchResults(
        items=[PlacedItem.of(item) for item in items],
        next_cursor=_cursor(f"{end.node_id.hex()}/{end.name}") if end else None,
    )


async def page_of(
    fs: FileSystem,
    path: TreePath,
    cursor: str | None,
    limit: int,
    order: Order = BY_NAME,
) -> FolderListing:
    after = _position(cursor, order) if cursor else None
    items, end, folder = await fs.list(path, order, after, limit)
    return FolderListing(
        id=folder.id.hex(),
        etag=etag(folder),
        items=[Item.of(item) for item in items],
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
