"""What an account does with links: it makes, lists, counts and ends them, through a mount."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from app.access import members, rights
from app.access.changes import EndLink
from app.access.rights import Right
from app.db.schema import nodes, shares
from app.fs import save_steps
from app.fs.edit import Edit
from app.fs.filesystem import FileSystem
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.preconditions import Precondition
from app.fs.tree import Tree
from app.links import records
from app.links.records import Share, Terms
from app.runtime.errors import NotFoundError


class Link(NamedTuple):
    share: Share
    path: TreePath | None
    """The item's path from the mount's root, or None while the item is in the trash."""
    secret: str | None
    """The link's secret, or None if the actor may not see it."""


async def create(fs: FileSystem, path: TreePath, terms: Terms, item_id: bytes | None) -> Link:
    context = fs.context

    def change(edit: Edit) -> Link:
        item = Precondition(item_id).require(edit.find(path))
        share = records.create(edit, item, context.actor.id, terms)
        save_steps.forget(edit, item.id)  # The link is to this file, under this name.
        return Link(share, path, share.secret(edit.ring))

    with context.auditing("share.create", path) as operation:
        operation.detail = f"{terms.kind} link{' with a password' if terms.password_hash else ''}"
        link = await context.write(change, Right.SHARE)
        operation.item_id = link.share.node_id
        return link


async def find(fs: FileSystem, path: TreePath | None) -> list[Link]:
    """The actor's own links in the mount, or everyone's to the item at `path`."""
    actor_id = fs.context.actor.id

    def describe(tree: Tree, share: Share) -> Link:
        # Another member's address would still work after the actor had left the team.
        is_own = share.owner_id == actor_id
        is_shown = is_own and (share.kind == "download" or Right.WRITE in tree.rights)
        return Link(
            share, tree.path_of(share.node_id), share.secret(tree.ring) if is_shown else None
        )

    def look(tree: Tree) -> list[Link]:
        which = [shares.c.owner_id == actor_id, shares.c.space_id == tree.space_id]
        if path is not None:
            which = [shares.c.node_id == tree.get(path).id, *_known(tree, actor_id)]
        links = [describe(tree, share) for share in records.where(tree.db, tree.ring, *which)]
        return [link for link in links if link.path is not None or tree.is_whole_space]

    return await fs.context.read_long(look)


async def count(fs: FileSystem, item: Item) -> tuple[int, int]:
    """The links to the item or to anything in it, and the download links to folders above it."""

    def look(tree: Tree) -> tuple[int, int]:
        known = _known(tree, fs.context.actor.id)
        # Climb from each link, since a space has far fewer links than a folder may have files.
        linked = select(shares.c.node_id.label("id")).where(*known).cte(recursive=True)
        above = linked.union_all(select(nodes.c.parent_id).where(nodes.c.id == linked.c.id))
        within = select(func.count()).where(above.c.id == item.id)
        folders = [each.id for each in item.lineage()][1 : len(item.path) + 1]
        holds_it = (shares.c.kind == "download") & shares.c.node_id.in_(folders)
        around = select(func.count()).where(*known, holds_it)
        return tree.db.execute(within).scalar_one(), tree.db.execute(around).scalar_one()

    return await fs.context.read_long(look)


async def revoke(mounts: list[FileSystem], share_id: bytes) -> None:
    """Whoever may write in a mount could delete the item, and so may end its links."""

    def is_here(tree: Tree) -> bool:
        which = shares.c.id == share_id, *_known(tree, actor_id)
        found = records.where(tree.db, tree.ring, *which)
        return any(tree.is_whole_space or tree.locate(share.node_id) for share in found)

    def change(edit: Edit) -> None:
        if is_here(edit):
            edit.revoke(EndLink(id=share_id))

    for fs in mounts:
        actor_id = fs.context.actor.id
        if await fs.context.read(is_here):
            await fs.context.write(change, Right.WRITE)
            fs.context.store.garbage_waiting.set()
            return
    raise NotFoundError("There is no such link.")


def _known(tree: Tree, actor_id: bytes) -> list[ColumnElement[bool]]:
    """A team's reader is told only of their own links, since a link gives more than reading."""
    here = shares.c.space_id == tree.space_id
    may_write = rights.may_write(members.role(tree.db, tree.ring, actor_id, tree.space_id))
    return [here] if may_write else [here, shares.c.owner_id == actor_id]
