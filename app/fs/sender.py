"""Who is uploading, and on what terms."""

from dataclasses import dataclass
from typing import Protocol

from app.access import members
from app.fs.paths import TreePath
from app.fs.tree import Tree
from app.runtime.errors import ForbiddenError, NotFoundError


class Limit(Protocol):
    def check_room(self, size: int) -> None:
        """Raise unless this many more bytes may be stored."""


@dataclass(frozen=True)
class Sender:
    """An account that writes to one of its spaces. A drop link overrides the terms.

    Its methods run inside transactions: as an upload begins, and again as it commits.
    """

    id: bytes
    """Who owns its unfinished uploads, and is named as the author of its versions."""
    space_id: bytes

    def limits(self, tree: Tree) -> list[Limit]:
        """Raises if it may no longer write here at all."""
        if (found := members.standing(tree.db, tree.ring, self.id, self.space_id)) is None:
            raise NotFoundError("There is no such space.")
        role, usage = found
        if role not in ("write", "manage"):
            raise ForbiddenError("You may only read this team's folder.")
        return [usage]

    def place(self, tree: Tree, path: TreePath) -> TreePath:
        """Where a file that is sent to `path` goes."""
        return path

    def stored(self, tree: Tree, size: int) -> None:
        """Called in the transaction that adds a file."""
