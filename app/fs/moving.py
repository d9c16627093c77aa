"""Moving and renaming. No object changes, since none depends on its path."""

from dataclasses import dataclass, field, replace

from sqlalchemy import case, select, update

from app.db import spaces
from app.db.schema import nodes
from app.fs import linked_items, trash_records
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.preconditions import NONE, Precondition, check_id
from app.fs.tree import Tree
from app.runtime.errors import AlreadyExistsError, ConflictError


@dataclass(frozen=True, slots=True)
class Transfer:
    """The terms of a move or a copy."""

    source: TreePath = field(repr=False)
    target: TreePath = field(repr=False)
    overwrite: bool = False
    precondition: Precondition = NONE
    """It is about the source."""
    target_id: bytes | None = None
    parent_id: bytes | None = None

    def check_target(self, tree: Tree) -> Item | None:
        """Give what is at the target, unless the caller expects something else there."""
        if self.parent_id is not None:
            check_id("parent_id", self.parent_id, tree.find(self.target[:-1]))
        check_id("to_id", self.target_id, found := tree.find(self.target))
        return found

    def require_overwrite(self) -> None:
        if not self.overwrite:
            raise AlreadyExistsError('That path is taken. Send "overwrite": true to replace it.')


def move(origin: Edit, edit: Edit, transfer: Transfer, mover_id: bytes) -> Item:
    """Move an item from `origin`, which may be `edit` itself. What it replaces is trashed."""
    item = transfer.precondition.require(origin.find(transfer.source))
    replaced = transfer.check_target(edit)
    if replaced is not None and replaced.id == item.id:
        return item
    if edit.descend(edit.root, transfer.target)[0].is_within(item):
        raise ConflictError("Nothing can be moved into itself.")
    if replaced is not None:
        transfer.require_overwrite()
        if item.is_within(replaced):
            raise ConflictError("Nothing can replace a folder that it is in.")
        require_same_type(item.is_folder, replaced)
        trash_records.put(edit, replaced)
    parent = edit.make_folders(edit.root, transfer.target[:-1])
    linked_items.note_move(origin, item, parent)
    origin.detach(item)
    if origin is edit:
        edit.log.moved(moved := edit.attach(item, parent, transfer.target[-1]), item)
        return moved
    moved = edit.attach(_change_space(origin, edit, item, mover_id), parent, transfer.target[-1])
    origin.log.deleted(item, edit.space_id)
    edit.log.created(moved, origin.space_id)
    return moved


def require_same_type(is_folder: bool, other: Item) -> None:
    if is_folder != other.is_folder:
        raise ConflictError("A file and a folder can't replace each other.")


def _change_space(origin: Edit, edit: Edit, item: Item, mover_id: bytes) -> Item:
    size, items = spaces.held_by(edit.db, [item.id])
    origin.charge(-size, -items)
    edit.charge(size, items)
    edit.tick(origin.clock)  # The item's times must all lie in the new space's past.
    linked_items.follow_to_space(origin, edit, item, mover_id)
    moved = nodes.c.id.in_(select(spaces.subtrees([item.id]).c.id))
    # A folder's revision says how far its feed goes, and so must be a time of this space's log.
    revision = case((nodes.c.version_id.is_(None), edit.clock), else_=nodes.c.revision)
    edit.db.execute(update(nodes).where(moved).values(space_id=edit.space_id, revision=revision))
    return replace(item, revision=edit.clock) if item.is_folder else item
