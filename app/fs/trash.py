"""The trash of a mount, as its actor uses it."""

from functools import partial

from app.access.rights import Right
from app.db.schema import trash as rows
from app.fs import item_checksums, paths, purging, trash_records
from app.fs.context import Audited, Context
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.purging import Steps
from app.fs.trash_records import Position, Trashed


class Trash:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def page(
        self, before: Position | None = None, limit: int = 1000, *, temporaries: bool = False
    ) -> list[Trashed]:
        """The latest deletions first."""
        with self._context.auditing("trash.list"):
            return await self._context.read_long(
                partial(trash_records.page, before=before, limit=limit, temporaries=temporaries),
                Right.READ_HISTORY,
            )

    async def restore(self, item_id: bytes, to: TreePath | None = None) -> Item:
        """Put an item back, with its versions. It replaces nothing."""

        def change(edit: Edit) -> Item:
            trashed = trash_records.find(edit, item_id)
            operation.path = trashed.path
            return trash_records.restore(edit, trashed, to)

        with self._context.auditing("trash.restore") as operation:
            operation.item_id = item_id
            if to is not None:
                paths.check_limits(to, self._context.store.settings)
            restored = await self._context.write(change, Right.WRITE)
            operation.to = restored.path
        await item_checksums.add(self._context, [restored])
        return restored

    async def purge(self, item_id: bytes) -> None:
        """Delete one item for good."""

        def mark(edit: Edit) -> None:
            operation.path = trash_records.find(edit, item_id).path
            purging.mark(edit.db, rows.c.node_id == item_id)

        context, steps = self._context, Steps(self._context.store)
        with context.auditing("trash.purge") as operation:
            operation.item_id = item_id
            await context.require_purging()
            await steps.run(partial(context.write, mark, Right.PURGE))
            await purging.purge(context.store, context.space_id, [item_id], steps)

    async def empty(self, until: int | None = None) -> None:
        """Delete for good all that is in the trash now, or all that was deleted up to `until`."""
        context, steps = self._context, Steps(self._context.store)
        with context.auditing("trash.empty"):
            clock = await context.require_purging()
            before = (clock if until is None else min(until, clock)) + 1, b""
            while some := await steps.run(partial(self._mark_some, before, steps)):
                for trashed in some:
                    item_id = trashed.item.id
                    part = Audited(context, "trash.purge", trashed.path, item_id, is_part=True)
                    context.report(part)
                marked = [trashed.item.id for trashed in some]
                await purging.purge(context.store, context.space_id, marked, steps)

    async def _mark_some(self, before: Position, steps: Steps) -> list[Trashed]:
        def mark(found: list[Trashed], edit: Edit) -> list[Trashed]:
            unchanged = trash_records.IS_RESTORABLE, rows.c.deleted_at < before[0]
            chosen = rows.c.node_id.in_([trashed.item.id for trashed in found])
            marked = set(
                purging.mark(edit.db, chosen, rows.c.space_id == edit.space_id, *unchanged)
            )
            return [trashed for trashed in found if trashed.item.id in marked]

        context, page = self._context, partial(trash_records.page, before=before, limit=steps.size)
        for temporaries in (False, True):
            while found := await context.read_long(
                partial(page, temporaries=temporaries), Right.PURGE
            ):
                if marked := await context.write(partial(mark, found), Right.PURGE):
                    return marked
        return []
