"""The terms on which a stranger uploads through a drop link."""

import itertools
import secrets
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from app.access import revocations
from app.access.changes import CountDropped
from app.db import spaces
from app.db.spaces import Usage
from app.fs.paths import TreePath
from app.fs.renaming import tagged
from app.fs.resumable import reserved_by
from app.fs.sender import Limit, Sender
from app.fs.tree import Tree
from app.links import records
from app.links.records import Share
from app.runtime.errors import InvalidNameError, QuotaError, StrongroomError, TooLargeError

MOST_FILES = 10_000
"""Empty files cost no bytes."""
_COUNTED_CLASHES = 100
"""Each is a query while others wait to write, so later numbers are drawn at random."""


def bytes_left(db: Connection, share: Share) -> int:
    return max((share.max_bytes or 0) - share.received_bytes - reserved_by(db, share.id), 0)


class _NoRoomError(QuotaError):
    """The quota's size is no business of a stranger's."""

    def __init__(self) -> None:
        StrongroomError.__init__(self, "The link's owner has no room for this.")


class _Allowance(NamedTuple):
    left: int
    usage: Usage

    def check_room(self, size: int) -> None:
        if size > self.left:
            raise TooLargeError(f"This link takes only {self.left} more bytes.")
        try:
            self.usage.check_room(size)
        except QuotaError:
            raise _NoRoomError from None


@dataclass(frozen=True)
class Stranger(Sender):
    """Its id is the link's."""

    longest_name: int

    def limits(self, tree: Tree) -> list[Limit]:
        share, _ = records.live(tree.db, tree.ring, self.id)
        if share.received_files >= MOST_FILES:
            raise TooLargeError(f"A drop link takes at most {MOST_FILES} files.")
        return [_Allowance(bytes_left(tree.db, share), spaces.usage(tree.db, self.space_id))]

    def place(self, tree: Tree, path: TreePath) -> TreePath:
        if len(path) != 1:
            raise InvalidNameError('A drop link takes a name with no "/".')
        share, folder = records.live(tree.db, tree.ring, self.id)
        inside, name = Tree(tree.db, tree.ring, share.node_id), path[0]
        numbers = itertools.count(2)
        while inside.find((name,)):
            number = next(numbers)
            number += secrets.randbelow(10**9) if number > _COUNTED_CLASHES else 0
            name = tagged(path[0], f" ({number})", self.longest_name)
        return (*folder, name)

    def stored(self, tree: Tree, size: int) -> None:
        """The store gets a record for each tenth of the link's room, not for each file."""
        share, _ = records.live(tree.db, tree.ring, self.id)
        count = CountDropped(
            id=self.id,
            received_bytes=share.received_bytes + size,
            received_files=share.received_files + 1,
        )
        if _tenths(share, count) != _tenths(share, share):
            revocations.enact_in(tree, count)
        else:
            count.apply(tree.db, tree.ring)


def _tenths(share: Share, of: Share | CountDropped) -> tuple[int, int]:
    return 10 * of.received_bytes // (share.max_bytes or 1), 10 * of.received_files // MOST_FILES
