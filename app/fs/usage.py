"""What fills a mount, and freeing the room that old versions and unfinished uploads take."""

from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, false, func, select

from app.access.rights import Right
from app.db import spaces, upload_rows, versions
from app.db.schema import nodes, trash, uploads
from app.db.schema import versions as version_rows
from app.fs import purging, trash_records
from app.fs.context import Context
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.preconditions import Precondition
from app.fs.tree import Tree
from app.runtime.errors import ForbiddenError

_PAGE = 1000
_FOUND_AT_ONCE = 20_000


class Breakdown(NamedTuple):
    """In bytes. The last four add up to `used`."""

    used: int
    quota: int | None
    files: int
    versions: int
    trash: int
    uploads: int


class OldVersions(NamedTuple):
    file: Item
    size: int
    number: int


class Largest(NamedTuple):
    folders: list[Item]
    """Of those directly in the folder. The other two are from anywhere under it."""
    files: list[Item]
    versions: list[OldVersions]
    versions_size: int
    """Of all the old versions under the folder."""
    as_of: int
    """The time of the last change to the folder, or under it."""


def of_space(db: Connection, space_id: bytes) -> Breakdown:
    used, quota = spaces.usage(db, space_id)
    files = db.execute(select(nodes.c.size).where(nodes.c.id == space_id)).scalar_one()
    reserved = upload_rows.reserved(db, uploads.c.space_id == space_id)
    trashed = spaces.held_by(db, select(trash.c.node_id).where(trash.c.space_id == space_id))[0]
    return Breakdown(used, quota, files, used - files - trashed - reserved, trashed, reserved)


def breakdown(tree: Tree) -> Breakdown:
    """A folder's mount is told nothing of the space around it."""
    if tree.is_whole_space:
        return of_space(tree.db, tree.space_id)
    root = tree.folder(())
    old = tree.db.scalar(select(func.sum(_old_versions(tree, root).subquery().c.size))) or 0
    trashed, before = 0, None
    while page := trash_records.page(tree, before, _PAGE):
        if tree.history_start:
            trashed += sum(each.item.size for each in page)
        else:
            trashed += spaces.held_by(tree.db, [each.item.id for each in page])[0]
        before = page[-1].position
    return Breakdown(root.size + old + trashed, None, root.size, old, trashed, 0)


def largest(tree: Tree, path: TreePath, limit: int) -> Largest:
    db, folder = tree.db, tree.folder(path)
    is_subfolder = (nodes.c.parent_id == folder.id) & nodes.c.version_id.is_(None)
    folders = select(nodes.c.id).where(is_subfolder, nodes.c.size > 0).order_by(nodes.c.size.desc())
    files = _versions_under(folder).where(version_rows.c.id == nodes.c.version_id)
    old = _old_versions(tree, folder).subquery()
    size = func.sum(old.c.size)
    by_file = select(old.c.node_id, size, func.count(), func.sum(size).over())
    most_old = db.execute(by_file.group_by(old.c.node_id).order_by(size.desc()).limit(limit)).all()
    most = db.execute(files.order_by(version_rows.c.size.desc()).limit(limit)).all()
    return Largest(
        [item for each in db.scalars(folders.limit(limit)).all() if (item := tree.locate(each))],
        [item for row in most if (item := tree.locate(row.node_id))],
        [OldVersions(item, row[1], row[2]) for row in most_old if (item := tree.locate(row[0]))],
        most_old[0][3] if most_old else 0,
        folder.revision if folder.is_root else folder.changed_at,
    )


async def clear_versions(
    context: Context, path: TreePath, until: int | None, item_id: bytes | None
) -> None:
    """Delete for good the old versions of a file, or under a folder, replaced up to `until`.

    A file that was moved or restored later keeps them: a list of that time may not have had it.
    """

    def find(tree: Tree) -> list[bytes]:
        item = Precondition(item_id or operation.item_id).require(tree.find(path))
        operation.item_id = item.id
        query = _old_versions(tree, item).where(is_due).limit(_FOUND_AT_ONCE)
        return list(tree.db.scalars(query))

    def forget(ids: list[bytes], edit: Edit) -> int:
        query = _VERSIONS.where(version_rows.c.id.in_(ids), _IS_OLD, is_due)
        edit.preload_places([row.node_id for row in edit.db.execute(query)])
        sizes = {
            row.id: row.size
            for row in edit.db.execute(query).all()
            if (file := edit.locate(row.node_id))
            and (until is None or file.moved_at <= until)
            and any(each.id == operation.item_id for each in file.lineage())
        }
        versions.forget(edit.db, edit.space_id, sizes)
        return len(sizes)

    async def step(ids: list[bytes]) -> int:
        some = ids[-steps.size :]
        forgotten = await context.write(partial(forget, some), Right.PURGE)
        del ids[-len(some) :]
        return forgotten

    steps, count, earlier = purging.Steps(context.store), 0, -1
    with context.auditing("version.delete", path) as operation:
        clock = await context.require_purging()
        is_due = version_rows.c.replaced_at <= (clock if until is None else min(until, clock))
        while count > earlier:
            earlier, found = count, await context.read_long(find, Right.PURGE)
            while found:
                count += await steps.run(partial(step, found))
                operation.detail = f"{count} old versions"
                context.store.garbage_waiting.set()


async def clear_uploads(context: Context) -> None:
    """Cancel the unfinished uploads into a space, whoever began them."""

    def drop(edit: Edit) -> bool:
        if not edit.is_whole_space:
            raise ForbiddenError(
                "This token is limited to a folder. Cancel its uploads one by one."
            )
        these = uploads.c.space_id == edit.space_id, ~uploads.c.finished
        ids = edit.db.scalars(select(uploads.c.id).where(*these).limit(steps.size)).all()
        upload_rows.drop(edit.db, uploads.c.id.in_(ids))
        return len(ids) == steps.size

    steps = purging.Steps(context.store)
    with context.auditing("upload.cancel") as operation:
        operation.detail = "all in the space"
        while await steps.run(partial(context.write, drop, Right.PURGE)):
            pass
        context.store.garbage_waiting.set()


_VERSIONS = select(*version_rows.c["id", "node_id", "size"]).join_from(version_rows, nodes)
_IS_OLD = version_rows.c.id != nodes.c.version_id


def _versions_under(item: Item) -> Select[*tuple[Any, ...]]:
    return _VERSIONS.where(nodes.c.id.in_(select(spaces.subtrees([item.id]).c.id)))


def _old_versions(tree: Tree, item: Item) -> Select[*tuple[Any, ...]]:
    """None for a colleague, since their sizes would tell of a past that was not shared."""
    return _versions_under(item).where(false() if tree.history_start else _IS_OLD)
