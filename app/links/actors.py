"""A link's holder, as the file system sees them."""

from typing import NamedTuple

from sqlalchemy import Connection

from app.access import revocations
from app.access.actors import Actor, Allowance, Mount
from app.access.changes import CountDropped
from app.access.rights import Right
from app.db import upload_rows
from app.db.schema import uploads
from app.db.spaces import State
from app.links import drops, records
from app.links.records import Share
from app.runtime.errors import InvalidNameError, NotFoundError, TooLargeError
from app.vault.keyring import KeyRing

MOST_FILES = 10_000
"""The limit for one drop link, since its limit in bytes doesn't bound the number of empty files."""
MOST_NAMES = 20
"""In a dropped file's path, since each may be a new folder."""


class LinkActor(Actor):
    """The holder of a download link, who may read what it leads to."""

    sees_checksums = False
    """A checksum can give a short secret away, and listing costs no download."""
    _rights = Right.READ

    def __init__(self, share: Share) -> None:
        self.id = share.id
        self.default_space_id = share.space_id
        self._admitted = share

    def mount(self, db: Connection, ring: KeyRing, space_id: bytes) -> Mount:
        share = records.still_open(db, ring, self._admitted)
        if share.space_id != space_id:
            raise NotFoundError("The link's item has just been moved. Try again.")
        return Mount(space_id, share.node_id, self._rights)


class DropLinkActor(LinkActor):
    """The holder of a drop link, who may add files to its folder within the link's limits."""

    renames_on_clash = True
    _rights = Right.ADD
    sender: str | None = None

    def check_path(self, path: tuple[str, ...]) -> None:
        if len(path) > MOST_NAMES:
            raise InvalidNameError(f"A drop link takes folders at most {MOST_NAMES - 1} deep.")

    def has_made(self, db: Connection, folder_id: bytes) -> bool:
        return drops.has_made(db, self.id, folder_id)

    def note_dropped(
        self, db: Connection, ring: KeyRing, size: int, folder_id: bytes | None
    ) -> None:
        drops.add(db, ring, self.id, self.sender, size, folder_id)

    def allowance(self, db: Connection, ring: KeyRing, space: State) -> Allowance:
        share, _ = records.live(db, ring, self.id)
        if share.received_files >= MOST_FILES:
            raise TooLargeError(f"A drop link takes at most {MOST_FILES} files.")
        return _DropAllowance(bytes_left(db, share), space)

    def count_stored(self, db: Connection, ring: KeyRing, size: int, space: State) -> bool:
        """The store gets a record for each tenth of the link's room, not for each file."""
        self.allowance(db, ring, space).check_room(size)
        share, _ = records.live(db, ring, self.id)
        count = CountDropped(
            id=self.id,
            received_bytes=share.received_bytes + size,
            received_files=share.received_files + 1,
        )
        if _tenths(share, count) == _tenths(share, share):
            count.apply(db, ring)
            return False
        revocations.apply_and_record(db, ring, count)
        return True


def actor_for(share: Share) -> LinkActor:
    return DropLinkActor(share) if share.kind == "drop" else LinkActor(share)


def bytes_left(db: Connection, share: Share) -> int:
    reserved = upload_rows.reserved(db, uploads.c.sender_id == share.id)
    return max((share.max_bytes or 0) - share.received_bytes - reserved, 0)


class _DropAllowance(NamedTuple):
    left: int
    space: State

    def check_room(self, size: int) -> None:
        if size > self.left:
            raise TooLargeError(f"This link takes only {self.left} bytes more.")
        self.space.check_room(size)


def _tenths(share: Share, of: Share | CountDropped) -> tuple[int, int]:
    return 10 * of.received_bytes // (share.max_bytes or 1), 10 * of.received_files // MOST_FILES
