"""Rewinding, as a mount's actor uses it."""

from functools import partial

from app.access.rights import Right
from app.fs import purging
from app.fs.context import Audited, Context
from app.fs.paths import TreePath
from app.fs.preconditions import Precondition
from app.fs.rewind import activity, plan
from app.fs.rewind.plan import Action, Failure, Plan, Step
from app.fs.rewind.steps import StepError, Steps
from app.fs.tree import Tree, require_folder
from app.runtime.clock import as_datetime

_AUDITED_AS: dict[Action, str] = {
    "restore": "trash.restore",
    "move": "item.move",
    "revert": "version.restore",
}


class Rewind:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def activity(self, path: TreePath, before: int | None = None) -> activity.Page:
        with self._context.auditing("change.list", path):
            return await self._context.read_long(
                lambda tree: activity.page(tree, tree.folder(path), before), Right.READ_HISTORY
            )

    async def preview(self, path: TreePath, moment: int, item_id: bytes | None = None) -> Plan:
        with self._context.auditing("change.list", path):
            return await self._plan(path, moment, item_id, Right.READ_HISTORY)

    async def run(self, path: TreePath, moment: int, item_id: bytes | None = None) -> Plan:
        """Give the steps that were done, and what could not be. It deletes nothing for good.

        If it is cut short, running it again finishes it.
        """
        with self._context.auditing("folder.rewind", path) as operation:
            operation.detail = f"to {as_datetime(moment).isoformat()}"
            planned = await self._plan(path, moment, item_id, Right.READ_HISTORY | Right.WRITE)
            operation.item_id = planned.folder.id
            await self._carry_out(planned)
            return planned

    async def _plan(self, path: TreePath, moment: int, item_id: bytes | None, need: Right) -> Plan:
        def look(tree: Tree) -> Plan:
            folder = require_folder(Precondition(item_id).require(tree.find(path)))
            return plan.make(tree, folder, moment)

        return await self._context.read_long(look, need)

    async def _carry_out(self, planned: Plan) -> None:
        context = self._context
        steps = Steps(planned.steps, context.store.settings.max_name_size)
        pace, waiting, planned.steps = purging.Steps(context.store), planned.steps[::-1], []
        some: list[Step] = []

        async def commit() -> None:
            some[:] = waiting[: -pace.size - 1 : -1]
            await context.write(partial(steps.run, some.copy()), Right.WRITE)

        while waiting:
            try:
                await pace.run(commit)
            except StepError as error:
                del waiting[-1 - some.index(error.step)]
                steps.give_up(error.step)
                planned.failures.append(Failure(error.step.path, error.reason))
                continue
            del waiting[-len(some) :]
            planned.steps += some
            for step in some:
                self._report(step)

    def _report(self, step: Step) -> None:
        deletion = "folder.delete" if step.is_folder else "file.delete"
        action, path = _AUDITED_AS.get(step.action, deletion), step.source or step.path
        part = Audited(self._context, action, path, step.item_id, "by a rewind", is_part=True)
        part.to = step.path if step.action in ("move", "restore") else None
        self._context.report(part)
