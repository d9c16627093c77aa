"""What fills a mount."""

from typing import NamedTuple

from app.db import spaces, upload_rows
from app.db.schema import uploads
from app.fs import trash_records
from app.fs.tree import Tree

_PAGE = 1000


class Breakdown(NamedTuple):
    """In bytes. The last four add up to `used`."""

    used: int
    quota: int | None
    files: int
    versions: int
    trash: int
    uploads: int


def breakdown(tree: Tree) -> Breakdown:
    """It reads all of the mount. A folder's mount is told nothing of the space around it."""
    db, files = tree.db, tree.folder(()).size
    in_tree = spaces.held_by(db, [tree.root.id])[0]
    if tree.is_whole_space:
        used, quota = spaces.usage(db, tree.space_id)
        reserved = upload_rows.reserved(db, uploads.c.space_id == tree.space_id)
        return Breakdown(used, quota, files, in_tree - files, used - in_tree - reserved, reserved)
    trashed, before = 0, None
    while page := trash_records.page(tree, before, _PAGE):
        trashed += spaces.held_by(db, [each.item.id for each in page])[0]
        before = page[-1].position
    return Breakdown(in_tree + trashed, None, files, in_tree - files, trashed, 0)
