"""What has just happened at a path, kept for a short while in case an editor is saving there.

A save takes several requests, and any worker may get the next one, so the steps are rows. They are
sealed, since a forged one could give a linked file the content of another.
"""

from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, delete

from app.db.access_rows import SAVE_STEPS
from app.db.schema import save_steps
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.tree import Tree
from app.runtime.clock import SECOND, now

Kind = Literal["moved", "deleted", "replaced", "reserved", "copied"]

_LIFETIMES: dict[Kind, int] = {
    "moved": 600,  # The file was renamed away. Its new content may take a while to upload.
    "deleted": 30,
    "replaced": 30,  # It was deleted, and a temporary file was then given up.
    "reserved": 3600,  # A lock made it, empty.
    "copied": 24 * 3600,  # It is a copy of another file's old version.
}


class Step(NamedTuple):
    name_hash: bytes
    node_id: bytes
    made_at: int
    """By the space's clock."""


class Steps:
    """Those of one credential, in one transaction."""

    def __init__(self, tree: Tree, credential_id: bytes) -> None:
        self._tree = tree
        self._credential_id = credential_id

    def add(self, edit: Edit, kind: Kind, file: Item) -> None:
        """`file` is as it was at the path in question."""
        edit.write_rows()
        self.put(kind, Step(self.hash_of(file), file.id, edit.clock))

    def put(self, kind: Kind, step: Step) -> None:
        db, moment = self._tree.db, now()
        same = (save_steps.c.name_hash == step.name_hash) & (save_steps.c.kind == kind)
        db.execute(delete(save_steps).where(same | (save_steps.c.expires_at <= moment)))
        terms = {"kind": kind, "expires_at": moment + _LIFETIMES[kind] * SECOND}
        SAVE_STEPS.insert(
            db, self._tree.ring, credential_id=self._credential_id, **terms, **step._asdict()
        )

    def at(self, kind: Kind, folder: Item, name: str) -> Step | None:
        name_hash = self._tree.ring.index(folder.id, name)
        return next(iter(self._find(kind, save_steps.c.name_hash == name_hash)), None)

    def of(self, kind: Kind, file: Item) -> list[Step]:
        return self._find(kind, save_steps.c.node_id == file.id)

    def latest(self, kind: Kind) -> Step | None:
        return max(self._find(kind), key=lambda step: step.made_at, default=None)

    def hash_of(self, item: Item) -> bytes:
        assert item.parent is not None
        return self._tree.ring.index(item.parent.id, item.name)

    def _find(self, kind: Kind, *which: ColumnElement[bool]) -> list[Step]:
        ours = save_steps.c.credential_id == self._credential_id, save_steps.c.kind == kind
        live = save_steps.c.expires_at > now()
        rows = SAVE_STEPS.rows(self._tree.db, self._tree.ring, *ours, live, *which)
        return [Step(row.name_hash, row.node_id, row.made_at) for row in rows]


def forget(tree: Tree, node_id: bytes) -> None:
    """For a file that is in place again, or that someone has shown to be meant as it is."""
    tree.db.execute(delete(save_steps).where(save_steps.c.node_id == node_id))
