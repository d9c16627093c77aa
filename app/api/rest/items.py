"""One file or folder, and the links that would notice a change to it."""

from fastapi import APIRouter
from sqlalchemy import ColumnElement, Connection, Select, func, select

from app.api.rest.access import FilePath, ReadableSpace
from app.api.rest.preconditions import ItemId, check_id
from app.api.rest.schemas import ItemDetails
from app.db.schema import nodes, shares
from app.fs import paths
from app.fs.tree import Tree
from app.runtime.errors import NotFoundError

router = APIRouter(prefix="/api/v1", tags=["files"])


@router.get("/items/{path:text}")
async def get_item(space: ReadableSpace, target: FilePath, item_id: ItemId = None) -> ItemDetails:
    """A file or folder as a listing gives it. A team's reader is told only of their own links."""
    known = [shares.c.space_id == space.id]
    if space.role not in ("write", "manage"):
        known.append(shares.c.owner_id == space.account_id)

    def look(db: Connection) -> ItemDetails:
        tree = Tree(db, space.store.vault.ring, space.id)
        if (node := check_id(tree, target, "item_id", item_id)) is None:
            raise NotFoundError("There is no file or folder at this path.")
        return ItemDetails.of(
            target[-1],
            node,
            path=paths.as_text(target),
            links=db.scalar(_links_within(node.id, known)),
            links_above=db.scalar(_links_above(node.id, known)),
        )

    return await space.store.on_thread(space.store.catalogue.read_now, look)


def _links_within(node_id: bytes, known: list[ColumnElement[bool]]) -> Select[int]:
    """It climbs from each link, since a space has far fewer links than a folder may have files."""
    linked = select(shares.c.node_id.label("id")).where(*known).cte(recursive=True)
    above = linked.union_all(select(nodes.c.parent_id).where(nodes.c.id == linked.c.id))
    return select(func.count()).where(above.c.id == node_id)


def _links_above(node_id: bytes, known: list[ColumnElement[bool]]) -> Select[int]:
    parent = select(nodes.c.parent_id.label("id")).where(nodes.c.id == node_id).cte(recursive=True)
    above = parent.union_all(select(nodes.c.parent_id).where(nodes.c.id == parent.c.id))
    holds_it = shares.c.node_id.in_(select(above.c.id))
    return select(func.count()).where(*known, shares.c.kind == "download", holds_it)
