"""What an account does with links: it makes, lists, changes and ends them, through a mount."""

import contextlib
from functools import partial
from typing import NamedTuple, TypedDict

from sqlalchemy import ColumnElement, func, select

from app.access import members, rights
from app.access.changes import EndLink, SetLinkTerms
from app.access.rights import Right
from app.db import upload_rows
from app.db.schema import nodes, shares, uploads
from app.fs import save_steps, trash_records
from app.fs.edit import Edit
from app.fs.filesystem import FileSystem
from app.fs.item import PLACE, Item
from app.fs.paths import TreePath
from app.fs.preconditions import Precondition
from app.fs.tree import Tree
from app.links import drops, records
from app.links.records import Share, Terms
from app.runtime.errors import NotFoundError


class Link(NamedTuple):
    share: Share
    path: TreePath | None
    """The item's path from the mount's root, or None while the item is in the trash."""
    secret: str | None
    """The link's secret, or None if the actor may not see it."""
    trashed_path: TreePath | None = None
    unfinished: tuple[int, int] = (0, 0)
    """A drop link's unfinished uploads, and the bytes of its room that they hold."""


class Change(TypedDict, total=False):
    password_hash: str | None
    expires_at: int | None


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

    def look(tree: Tree) -> list[Link]:
        which = [shares.c.owner_id == actor_id, shares.c.space_id == tree.space_id]
        if path is not None:
            which = [shares.c.node_id == tree.get(path).id, *_known(tree, actor_id)]
        found = records.where(tree.db, tree.ring, *which)
        links = [_describe(tree, share, actor_id) for share in found]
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


async def change(fs: FileSystem, share_id: bytes, wanted: Change) -> Link:
    """Only its owner may, since a change can open a link wider."""
    context = fs.context

    def apply(edit: Edit) -> Link:
        share = _get(edit, share_id, context.actor.id, own_only=True)
        terms = Change(password_hash=share.password_hash, expires_at=share.expires_at) | wanted
        edit.revoke(SetLinkTerms(id=share_id, **terms))
        return _describe(edit, _get(edit, share_id, context.actor.id), context.actor.id)

    with context.auditing("share.change") as operation:
        words = {"password_hash": "password", "expires_at": "expiry"}
        told = (f"{'new' if value else 'no'} {words[name]}" for name, value in wanted.items())
        operation.detail = ", ".join(told)
        link = await context.write(apply, Right.SHARE)
        operation.path, operation.item_id = link.path, link.share.node_id
        return link


async def revoke(fs: FileSystem, share_id: bytes) -> None:
    """Whoever may write in a mount could delete the item, and so may end its links."""

    def end(edit: Edit) -> None:
        edit.revoke(EndLink(id=_get(edit, share_id, fs.context.actor.id).id))

    await fs.context.write(end, Right.WRITE)
    fs.context.store.garbage_waiting.set()


async def cancel_uploads(fs: FileSystem, share_id: bytes) -> None:
    def cancel(edit: Edit) -> None:
        share = _get(edit, share_id, fs.context.actor.id)
        upload_rows.drop(edit.db, *_unfinished_of(share))

    await fs.context.write(cancel, Right.WRITE)
    fs.context.store.garbage_waiting.set()


async def notices(fs: FileSystem) -> list[drops.Notice]:
    return await fs.context.read_long(lambda tree: drops.unseen(tree, fs.context.actor.id))


async def dismiss_notice(fs: FileSystem, share_id: bytes, sender: str | None) -> None:
    def dismiss(edit: Edit) -> None:
        share = _get(edit, share_id, fs.context.actor.id, own_only=True)
        drops.mark_seen(edit.db, edit.ring, share.id, sender)

    await fs.context.write(dismiss, Right.WRITE)


async def mount_of(
    mounts: list[FileSystem], share_id: bytes, *, own_only: bool = False
) -> FileSystem:
    """The first in which the actor knows the link."""
    for fs in mounts:
        with contextlib.suppress(_NoSuchLinkError):
            get = partial(_get, share_id=share_id, actor_id=fs.context.actor.id, own_only=own_only)
            await fs.context.read(get)
            return fs
    raise _NoSuchLinkError


class _NoSuchLinkError(NotFoundError):
    def __init__(self) -> None:
        super().__init__("There is no such link.")


def _get(tree: Tree, share_id: bytes, actor_id: bytes, *, own_only: bool = False) -> Share:
    which = [shares.c.id == share_id, *_known(tree, actor_id)]
    for share in records.where(tree.db, tree.ring, *which):
        is_here = tree.is_whole_space or tree.locate(share.node_id)
        if is_here and (share.owner_id == actor_id or not own_only):
            return share
    raise _NoSuchLinkError


def _describe(tree: Tree, share: Share, actor_id: bytes) -> Link:
    # Another member's address would still work after the actor had left the team.
    is_own = share.owner_id == actor_id
    is_shown = is_own and (share.kind == "download" or Right.WRITE in tree.rights)
    link = Link(share, tree.path_of(share.node_id), share.secret(tree.ring) if is_shown else None)
    if link.path is None and tree.is_whole_space:
        link = link._replace(trashed_path=_path_in_trash(tree, share.node_id))
    if share.kind == "drop":
        totals = select(func.count(), func.sum(uploads.c.reserved)).where(*_unfinished_of(share))
        number, size = tree.db.execute(totals).one()
        link = link._replace(unfinished=(number, int(size or 0)))
    return link


def _unfinished_of(share: Share) -> list[ColumnElement[bool]]:
    return [uploads.c.sender_id == share.id, ~uploads.c.finished]


def _path_in_trash(tree: Tree, node_id: bytes) -> TreePath | None:
    """Where a restore would put the item. None if it is being deleted for good."""
    below: dict[bytes, str] = {}
    while node_id not in below and (row := tree.row(node_id)) and tree.is_placed(row):
        below[node_id], node_id = tree.name_in(row), row[PLACE][0]
    try:
        return (*trash_records.find(tree, node_id).path, *reversed(below.values()))
    except NotFoundError:
        return None


def _known(tree: Tree, actor_id: bytes) -> list[ColumnElement[bool]]:
    """A team's reader is told only of their own links, since a link gives more than reading."""
    here = shares.c.space_id == tree.space_id
    may_write = rights.may_write(members.role(tree.db, tree.ring, actor_id, tree.space_id))
    return [here] if may_write else [here, shares.c.owner_id == actor_id]
