"""Carries out a plan's steps. After each the tree is sound, and a new plan can finish the job."""

from collections.abc import Sequence

from sqlalchemy import delete

from app.db.placement import MisplacedError
from app.db.schema import trash
from app.fs import linked_items, renaming, trash_records, versions
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.rewind import present
from app.fs.rewind.plan import Reason, Step
from app.fs.tree import Tree
from app.runtime.errors import ConflictError, LockedError, NotFoundError, QuotaError


class StepError(ConflictError):
    """One step can't be done. The transaction is rolled back, and the others are tried again."""

    def __init__(self, step: Step, reason: Reason) -> None:
        super().__init__("An item could not be put back.")
        self.step, self.reason = step, reason


class Steps:
    def __init__(self, steps: Sequence[Step], most_name_bytes: int) -> None:
        self._moving = {step.item_id for step in steps if step.action in ("move", "restore")}
        self._leaving = {step.item_id for step in steps if step.action == "remove"}
        self._most_name_bytes = most_name_bytes

    def give_up(self, step: Step) -> None:
        """Nothing may push that item aside any more."""
        if step.action != "revert":
            self._moving.discard(step.item_id)
            self._leaving.discard(step.item_id)

    def run(self, steps: Sequence[Step], edit: Edit) -> None:
        edit.log.is_rewind = True
        for step in steps:
            try:
                if step.action == "remove":
                    _remove(edit, edit.locate(step.item_id))
                elif step.action == "revert":
                    _revert(edit, step)
                else:
                    self._place(edit, step)
            except LockedError:
                raise StepError(step, "locked") from None
            except (NotFoundError, MisplacedError):
                raise StepError(step, "version_gone" if step.content else "gone") from None
            except (ConflictError, QuotaError):
                raise StepError(step, "in_the_way") from None

    def _place(self, edit: Edit, step: Step) -> None:
        name = step.path[-1]
        if (parent := edit.locate(step.parent_id)) is None:
            raise ConflictError("Its folder is not back.")
        if (other := edit.child(parent, name)) is not None:
            if other.id == step.item_id:
                return
            self._make_way(edit, other, parent)
        if step.is_new:
            edit.add_folder(parent, name, step.item_id)
            edit.write_rows()
        else:
            _move(edit, _found(edit, step.item_id), parent, name)

    def _make_way(self, edit: Edit, other: Item, folder: Item) -> None:
        """Two items may have swapped names. What a later step needs, it takes from the trash."""
        if other.id in self._moving:
            name = renaming.free_name(edit, folder, other.name, self._most_name_bytes)
            _move(edit, other, folder, name)
        elif other.id in self._leaving:
            _remove(edit, other)
        else:
            raise ConflictError("Its name is taken.")


def _found(tree: Tree, item_id: bytes) -> Item:
    if (item := present.find(tree, item_id)) is None:
        raise NotFoundError("It is gone.")
    return item


def _move(edit: Edit, item: Item, parent: Item, name: str) -> None:
    if parent.is_within(item):
        raise ConflictError("Nothing can be moved into itself.")
    was_trashed, item = present.is_trashed(item), _with_totals(edit, item)
    if was_trashed:
        trash_records.note_return(edit, item, parent)
    if item.parent is None:
        edit.db.execute(delete(trash).where(trash.c.node_id == item.id))
    else:
        edit.detach(item)
    if was_trashed:
        restored = edit.attach(item, parent, name)
        if item.parent is None:
            edit.log.created(restored)
        else:
            edit.log.came_out(restored, item)
    else:
        linked_items.note_move(edit, item, item.parent, parent)
        edit.log.moved(edit.attach(item, parent, name), item)


def _revert(edit: Edit, step: Step) -> None:
    assert step.content is not None
    if (file := edit.locate(step.item_id)) is None:
        raise ConflictError("It is not back.")
    version_id, modified_at = step.content
    if file.etag != version_id.hex():
        file = edit.restore_version(file, versions.find(edit, file, version_id))
    if file.modified_at != modified_at:
        edit.set_time(file, modified_at)


def _remove(edit: Edit, item: Item | None) -> None:
    if item is not None:
        trash_records.put(edit, _with_totals(edit, item))


def _with_totals(edit: Edit, item: Item) -> Item:
    """Earlier steps may have changed what a folder holds, or which version a file has."""
    if item.is_folder:
        edit.write_totals()
    return edit.reread(item)
