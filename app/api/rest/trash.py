"""What DELETE has moved aside: list it, bring it back, or give it up for good."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query

from app.api.audit_trail import note
from app.api.rest.access import ReadableSpace, WritableSpace
from app.api.rest.preconditions import UNCONDITIONAL
from app.api.rest.schemas import FileTime, PageSize, PlacedItem, Restore, TrashItem, TrashListing
from app.fs import paths, trash
from app.fs.tree import Tree
from app.http.ids import parse_id
from app.runtime.clock import as_moment

router = APIRouter(prefix="/api/v1", tags=["trash"], dependencies=[UNCONDITIONAL])

_PURGED_AT_ONCE = 50
"""Items in one transaction, so that emptying a large trash doesn't hold up other writers."""


@router.get("/trash")
async def list_trash(
    space: ReadableSpace,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,18}-[0-9a-f]{32}$")] = None,
    limit: PageSize = 1000,
) -> TrashListing:
    """The latest deletions first."""
    moment, _, node_id = (cursor or "").partition("-")
    before = (int(moment), bytes.fromhex(node_id)) if cursor else None
    items = await space.store.read(space.id, partial(trash.page, before=before, limit=limit + 1))
    last = items[limit - 1] if len(items) > limit else None
    return TrashListing(
        items=[TrashItem.of_trashed(item) for item in items[:limit]],
        next_cursor=f"{last.deleted_at}-{last.node.id.hex()}" if last else None,
    )


@router.post("/trash/{item_id}/restore")
async def restore(item_id: str, space: WritableSpace, order: Restore | None = None) -> PlacedItem:
    """Put an item back, with its versions. It replaces nothing."""
    node_id = parse_id(item_id, "item in the trash")
    target = None if order is None or order.to is None else paths.parse(order.to)
    if target is not None:
        paths.check_limits(target, space.store.settings)

    def change(tree: Tree) -> tuple[str, PlacedItem]:
        item = trash.find(tree, node_id)
        path = target or paths.parse(item.path)
        trash.restore(tree, item, path)
        return item.path, PlacedItem.at(path, item.node)

    origin, restored = await space.store.write(space.id, change)
    note(path=origin, to=restored.path)
    return restored


@router.delete("/trash/{item_id}", status_code=204)
async def purge(item_id: str, space: WritableSpace) -> None:
    """Delete one item for good."""
    node_id = parse_id(item_id, "item in the trash")

    def change(tree: Tree) -> str:
        item = trash.find(tree, node_id)
        trash.purge(tree, item)
        return item.path

    await space.store.on_thread(space.store.vault.objects.require_deletable)
    note(path=await space.store.write(space.id, change))
    space.store.garbage_waiting.set()


@router.delete("/trash", status_code=204)
async def empty_trash(space: WritableSpace, until: FileTime | None = None) -> None:
    """Delete for good all that is in the trash, or all whose `deleted_at` is up to `until`."""
    latest = await space.store.read(space.id, partial(trash.page, before=None, limit=1))
    if not latest:
        return
    before = ((latest[0].deleted_at if until is None else as_moment(until)) + 1, b"")

    def purge_some(tree: Tree) -> int:
        items = trash.page(tree, before, _PURGED_AT_ONCE)
        for item in items:
            trash.purge(tree, item)
        return len(items)

    await space.store.on_thread(space.store.vault.objects.require_deletable)
    while await space.store.write(space.id, purge_some):
        space.store.garbage_waiting.set()
