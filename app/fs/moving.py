"""Moving and renaming. No object changes, since none depends on its path."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sqlalchemy import case, func, select, update

from app.access.changes import MovedItem, MoveToSpace
from app.db import spaces
from app.db.schema import accounts, nodes, versions
from app.fs import linked_items, trash_records
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.preconditions import NONE, Precondition, check_id, require_folder_of
from app.fs.staging import Stored
from app.fs.tree import Row, Tree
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
    is_exact: bool = False
    """As in WebDAV: no folder is made on the way, none is merged, and any kind replaces any."""
    is_shallow: bool = False
    """Whether a folder is copied without what it holds."""

    def check_target(self, tree: Tree) -> Item | None:
        """Give what is at the target, unless the caller expects something else there."""
        if self.parent_id is not None:
            check_id("parent_id", self.parent_id, tree.find(self.target[:-1]))
        if self.is_exact:
            require_folder_of(tree.descend(tree.root, self.target[:-1])[1])
        check_id("to_id", self.target_id, found := tree.find(self.target))
        return found

    def require_overwrite(self) -> None:
        if not self.overwrite:
            raise AlreadyExistsError('That path is taken. Send "overwrite": true to replace it.')


def move(
    origin: Edit,
    edit: Edit,
    transfer: Transfer,
    mover_id: bytes,
    remove: Callable[[Edit, Item], None] = trash_records.put,
) -> Stored:
    """Move an item from `origin`, which may be `edit` itself. `remove` takes what it replaces."""
    item = transfer.precondition.require(origin.find(transfer.source))
    replaced = transfer.check_target(edit)
    if replaced is not None and replaced.id == item.id:
        return Stored(item, False)
    if edit.descend(edit.root, transfer.target)[0].is_within(item):
        raise ConflictError("Nothing can be moved into itself.")
    if replaced is not None:
        transfer.require_overwrite()
        if item.is_within(replaced):
            raise ConflictError("Nothing can replace a folder that it is in.")
        if not transfer.is_exact:
            require_same_type(item.is_folder, replaced)
        remove(edit, replaced)
    parent = edit.make_folders(edit.root, transfer.target[:-1])
    origin.detach(item)
    if origin is edit:
        linked_items.note_move(edit, item, item.parent, parent)
        edit.log.moved(moved := edit.attach(item, parent, transfer.target[-1]), item)
        return Stored(moved, replaced is None)
    linked_items.follow_to_space(origin, edit, item, mover_id)
    moved = edit.attach(change_space(origin, edit, item), parent, transfer.target[-1])
    home_id = edit.db.execute(select(accounts.c.home_id).filter_by(id=mover_id)).scalar_one()
    edit.revoke(record(edit, moved, parent.id, parent.path_in_space, home_id))
    origin.log.deleted(item, edit.space_id)
    edit.log.created(moved, origin.space_id)
    return Stored(moved, replaced is None)


def require_same_type(is_folder: bool, other: Item) -> None:
    if is_folder != other.is_folder:
        raise ConflictError("A file and a folder can't replace each other.")


def change_space(origin: Edit, edit: Edit, item: Item) -> Item:
    """For an item that is in no folder. The caller sees to its links and grants."""
    size, items = spaces.held_by(edit.db, [item.id])
    origin.charge(-size, -items)
    edit.charge(size, items)
    edit.tick(origin.clock)  # The item's times must all lie in the new space's past.
    moved = nodes.c.id.in_(select(spaces.subtrees([item.id]).c.id))
    # A folder's revision says how far its feed goes, and so must be a time of this space's log.
    revision = case((nodes.c.version_id.is_(None), edit.clock), else_=nodes.c.revision)
    edit.db.execute(update(nodes).where(moved).values(space_id=edit.space_id, revision=revision))
    return replace(item, revision=edit.clock) if item.is_folder else item


def record(
    edit: Edit, top: Item, folder_id: bytes, folder_path: TreePath, mover_home_id: bytes
) -> MoveToSpace:
    db, below = edit.db, spaces.subtrees([top.id])
    public_id = func.coalesce(versions.c.first_id, versions.c.id)
    query = (
        select(
            nodes.c.id, public_id, *nodes.c["parent_id", "name_hash", "place_mac", "sealed_name"]
        )
        .join_from(below, nodes, nodes.c.id == below.c.id)
        .outerjoin(versions, versions.c.node_id == nodes.c.id)
        .order_by(versions.c.id != nodes.c.version_id)
    )
    version_ids = defaultdict[bytes, list[bytes]](list)
    children = defaultdict[bytes, dict[bytes, Row]](dict)
    for row in db.execute(query).all():
        children[row.parent_id][row.id] = row
        if row[1] is not None:
            version_ids[row.id].append(row[1])
    items = [MovedItem(top.id, None, top.name, tuple(version_ids[top.id]))]
    for index, folder in enumerate(items):  # The list grows, and so the loop reaches every level.
        items.extend(
            MovedItem(row[0], index, edit.name_in(row), tuple(version_ids[row[0]]))
            for row in children.pop(folder.id, {}).values()
            if edit.is_placed(row)  # A replay would give a misplaced node a valid MAC.
        )
    return MoveToSpace(
        at=edit.clock,
        space_id=edit.space_id,
        folder_id=folder_id,
        folder_path=folder_path,
        mover_home_id=mover_home_id,
        items=tuple(items),
    )
