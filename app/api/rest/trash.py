"""What DELETE has moved aside: list it, bring it back, or give it up for good."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from app.api.mounts import Files, refuse_empty_space
from app.api.preconditions import UNCONDITIONAL
from app.api.rest.schemas import FileTime, PageSize, PlacedItem, Restore, TrashItem, TrashListing
from app.fs import paths
from app.http.ids import parse_id
from app.runtime.clock import as_moment

router = APIRouter(prefix="/api/v1", tags=["trash"], dependencies=[UNCONDITIONAL])


@router.get("/trash")
async def list_trash(
    fs: Files,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,18}-[0-9a-f]{32}$")] = None,
    limit: PageSize = 1000,
    temporaries: Annotated[
        bool, Query(description="List editors' temporary files instead.")
    ] = False,
) -> TrashListing:
    """The latest deletions first."""
    moment, _, node_id = (cursor or "").partition("-")
    items = await fs.trash.page(
        (int(moment), bytes.fromhex(node_id)) if cursor else None,
        limit + 1,
        temporaries=temporaries,
    )
    last = items[limit - 1] if len(items) > limit else None
    return TrashListing(
        items=[TrashItem.of_trashed(item, fs.context.store.settings) for item in items[:limit]],
        next_cursor=f"{last.deleted_at}-{last.item.id.hex()}" if last else None,
    )


@router.post("/trash/{item_id}/restore")
async def restore(item_id: str, fs: Files, order: Restore | None = None) -> PlacedItem:
    """Put an item back, with its versions. It replaces nothing."""
    target = None if order is None or order.to is None else paths.parse(order.to)
    return PlacedItem.of(await fs.trash.restore(parse_id(item_id, "item in the trash"), target))


@router.delete("/trash/{item_id}", status_code=204)
async def purge(item_id: str, fs: Files, request: Request) -> None:
    """Delete one item for good."""
    refuse_empty_space(request)
    await fs.trash.purge(parse_id(item_id, "item in the trash"))


@router.delete("/trash", status_code=204)
async def empty_trash(fs: Files, request: Request, until: FileTime | None = None) -> None:
    """Delete for good all that is in the trash, or all whose `deleted_at` is up to `until`."""
    refuse_empty_space(request)
    await fs.trash.empty(None if until is None else as_moment(until))
