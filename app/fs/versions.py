"""A file's versions: listing them, going back to one, and giving one up."""

from sqlalchemy import func

from app.access.rights import Right
from app.db import versions
from app.db.schema import accounts, former_accounts
from app.db.schema import versions as rows
from app.db.versions import VERSIONS, Version
from app.fs import history, item_checksums
from app.fs.change_log import AnyRow
from app.fs.context import Context
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.preconditions import NONE, Precondition, check_id
from app.fs.tree import Tree, require_file
from app.runtime.errors import ConflictError, NotFoundError

_DATED = VERSIONS.add_columns(rows.c.replaced_at.label("lost_at"))


class Versions:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def history(
        self, path: TreePath, item_id: bytes | None = None
    ) -> list[tuple[Version, str | None]]:
        """With their authors: the current one, then the others from the newest."""

        def look(tree: Tree) -> list[tuple[Version, str | None]]:
            check_id("item_id", item_id, found := tree.find(path))
            file = require_file(found)
            operation.item_id = file.id
            query = (
                _DATED.add_columns(func.coalesce(accounts.c.name, former_accounts.c.name))
                .outerjoin_from(rows, accounts, accounts.c.id == rows.c.author_id)
                .outerjoin(former_accounts, former_accounts.c.id == rows.c.author_id)
                .where(rows.c.node_id == file.id)
                .order_by(rows.c.replaced_at.is_not(None), rows.c.created_at.desc())
            )
            listed = tree.db.execute(query).all()
            return [(versions.from_row(row), row[-1]) for row in listed if _shows(tree, file, row)]

        with self._context.auditing("version.list", path) as operation:
            return await self._context.read_long(look, Right.READ_HISTORY)

    async def restore(
        self, path: TreePath, version_id: bytes, precondition: Precondition = NONE
    ) -> Item:
        """Make an old version the current one. The one that it replaces stays as a version."""

        def change(edit: Edit) -> Item:
            file = require_file(precondition.require(edit.find(path)))
            wanted = find(edit, file, version_id)
            return file if wanted == file.version else edit.restore_version(file, wanted)

        with self._context.auditing("version.restore", path) as operation:
            operation.detail = f"version {version_id.hex()}"
            file = await self._context.write(change, Right.WRITE)
            operation.item_id = file.id
        await item_checksums.add(self._context, [file])
        return file

    async def purge(
        self, path: TreePath, version_id: bytes, precondition: Precondition = NONE
    ) -> None:
        """Delete an old version for good. The precondition is about the current one."""

        def change(edit: Edit) -> bytes:
            file = require_file(precondition.require(edit.find(path)))
            if (version := find(edit, file, version_id)) == file.version:
                raise ConflictError(
                    "That is the current version. Restore another, or delete the file."
                )
            versions.forget(edit.db, edit.space_id, {version.id: version.size})
            return file.id

        with self._context.auditing("version.delete", path) as operation:
            operation.detail = f"version {version_id.hex()}"
            await self._context.require_purging()
            operation.item_id = await self._context.write(change, Right.PURGE)
            self._context.store.garbage_waiting.set()


def find(tree: Tree, file: Item, public_id: bytes) -> Version:
    query = _DATED.where(rows.c.node_id == file.id, versions.is_known_as(public_id))
    if (row := tree.db.execute(query).first()) is None or not _shows(tree, file, row):
        raise NotFoundError("There is no such version.")
    return versions.from_row(row)


def _shows(tree: Tree, file: Item, row: AnyRow) -> bool:
    return row.lost_at is None or history.shows(tree, file.id, row.lost_at, file.moved_at)
