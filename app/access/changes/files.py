"""Changes to files that an older catalogue must not undo."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import Field
from sqlalchemy import Connection, select

from app.access.changes.base import Change, account_exists, end_grants, end_links
from app.db import schema, spaces
from app.db.access_rows import GRANTS, SHARES, UPLOADS
from app.db.schema import (
    uploads,
)
from app.vault.keyring import KeyRing


class _FileChange(Change):
    """The file system makes such a change, and `app.maintenance.replay` makes it again."""

    at: int
    """By the space's clock, so it is later than the files' versions, and earlier than new ones."""

    def apply(self, db: Connection, ring: KeyRing) -> None:
        pass


class RestoreVersions(_FileChange):
    change: Literal["restore versions"] = "restore versions"
    files: tuple[tuple[bytes, bytes], ...]
    """Each file's id, and its version's as users see it, which outlives re-encryption."""


class MovedItem(NamedTuple):
    id: bytes
    parent: int | None
    """The index of its folder among the items. None for the first."""
    name: str
    version_ids: tuple[bytes, ...]
    """As users see them, the current one first. A folder has none."""


class MoveToSpace(_FileChange):
    """It lists all that moved, since an older catalogue may have other items in the same folder."""

    change: Literal["move to space"] = "move to space"
    space_id: bytes
    folder_id: bytes
    folder_path: tuple[str, ...] = Field(repr=False)
    mover_home_id: bytes
    items: tuple[MovedItem, ...] = Field(repr=False)
    """Each folder comes ahead of its contents."""

    def paths(self) -> Iterator[tuple[MovedItem, tuple[str, ...]]]:
        folders: dict[int | None, tuple[str, ...]] = {None: self.folder_path}
        for index, item in enumerate(self.items):
            path = (*folders[item.parent], item.name)
            if not item.version_ids:
                folders[index] = path
            yield item, path


class TrashedItem(NamedTuple):
    move: MoveToSpace
    """Where it goes if a catalogue doesn't have it in the trash."""
    folder_id: bytes | None
    path: tuple[str, ...]


class HandOver(_FileChange):
    """One step of giving what is in a leaver's home to an heir, with the links and grants to it."""

    change: Literal["hand over"] = "hand over"
    home_id: bytes
    heir_id: bytes
    heir_home_id: bytes
    top_id: bytes | None
    """The heir's folder that takes the place of the home's top."""
    folders: tuple[tuple[bytes, tuple[str, ...]], ...] = Field(repr=False)
    """The ids and paths of the folders that were made for the heir."""
    moves: tuple[MoveToSpace, ...] = Field(repr=False)
    trashed: tuple[TrashedItem, ...] = Field(repr=False)
    link_ids: tuple[bytes, ...]
    grant_ids: tuple[bytes, ...]

    def apply(self, db: Connection, ring: KeyRing) -> None:
        """Pass the links and grants on, with their uploads. Their items must have moved."""
        for sealed, ids, through, end in (
            (SHARES, self.link_ids, uploads.c.sender_id, end_links),
            (GRANTS, self.grant_ids, uploads.c.grant_id, end_grants),
        ):
            for row in (
                each for one in ids for each in sealed.rows(db, ring, sealed.table.c.id == one)
            ):
                node_id = self.top_id if row.node_id == self.home_id else row.node_id
                place = select(schema.nodes.c.space_id).where(schema.nodes.c.id == node_id)
                if (space_id := db.scalar(place.where(account_exists(self.heir_id)))) is None:
                    end(db, sealed.table.c.id == row.id)
                    continue
                sealed.reseal(
                    db, ring, row, owner_id=self.heir_id, node_id=node_id, space_id=space_id
                )
                for upload in UPLOADS.rows(db, ring, through == row.id):
                    spaces.refund(db, upload.space_id, upload.reserved)
                    spaces.add(db, space_id, upload.reserved, 0)
                    UPLOADS.reseal(db, ring, upload, space_id=space_id)
