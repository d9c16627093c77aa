"""Which old versions and deleted items a shared folder shows: those that were lost while in it.

An item that is moved in brings its past along, and that past was not shared.
"""

from sqlalchemy import func, select

from app.db.schema import changes, spaces
from app.fs import change_log
from app.fs.tree import Tree
from app.runtime.errors import CursorExpiredError


def shows(tree: Tree, item_id: bytes, lost_at: int, in_place_since: int | None) -> bool:
    """Whether the mount may see what the item lost, by a replacement or a deletion, at that time.

    If it has been moved since, only the log tells where it was. Without the log, it stays hidden.
    """
    if not tree.history_start:
        return True
    if lost_at <= tree.history_start:
        return False
    if in_place_since is not None and in_place_since < lost_at:
        return True
    start = select(spaces.c.log_start).where(spaces.c.id == tree.space_id).scalar_subquery()
    first = select(func.min(changes.c.made_at)).where(
        changes.c.space_id == tree.space_id, changes.c.made_at >= lost_at, start < lost_at
    )
    if (made_at := tree.db.scalar(first)) is None:
        return False
    if made_at not in tree.losses:
        tree.losses[made_at] = _losses(tree, made_at)
    return item_id in tree.losses[made_at]


def _losses(tree: Tree, made_at: int) -> set[bytes]:
    this = select(changes).where(changes.c.space_id == tree.space_id, changes.c.made_at == made_at)
    try:
        return {
            change.item_id
            for row in tree.db.execute(this).all()
            for change in change_log.in_row(tree.ring, row, tree.root)
            if change.kind in ("modified", "deleted")
        }
    except CursorExpiredError:
        return set()
