"""Changes to links and grants, and to what they show."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, delete

from app.access.changes.base import Change, end_grants, end_links
from app.access.changes.sign_in import EndCredential
from app.access.rights import may_write
from app.db import schema, upload_rows
from app.db.access_rows import GRANTS, SHARES
from app.db.schema import (
    grants,
    shares,
    uploads,
)
from app.vault.keyring import KeyRing


class EndLink(Change):
    change: Literal["end link"] = "end link"
    id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        end_links(db, shares.c.id == self.id)


class EndLinks(Change):
    """Also ends the account's grants, which a thief could have made just as well."""

    change: Literal["end links"] = "end links"
    account_id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        end_links(db, shares.c.owner_id == self.account_id)
        end_grants(db, grants.c.owner_id == self.account_id)


class SetLinkTerms(Change):
    """A new password also ends the visits that were begun without it."""

    change: Literal["set link terms"] = "set link terms"
    id: bytes
    password_hash: str | None = Field(repr=False)
    expires_at: int | None

    def apply(self, db: Connection, ring: KeyRing) -> None:
        for row in SHARES.rows(db, ring, shares.c.id == self.id):
            if self.password_hash not in (None, row.password_hash):
                visits = schema.share_grants
                db.execute(delete(visits).where(visits.c.share_id == self.id))
            SHARES.reseal(
                db, ring, row, password_hash=self.password_hash, expires_at=self.expires_at
            )


class CountDownloads(Change):
    change: Literal["count downloads"] = "count downloads"
    id: bytes
    downloads: int

    def apply(self, db: Connection, ring: KeyRing) -> None:
        behind = (shares.c.id == self.id) & (shares.c.downloads < self.downloads)
        SHARES.update(db, ring, behind, downloads=self.downloads)


class CountDropped(Change):
    change: Literal["count dropped"] = "count dropped"
    id: bytes
    received_bytes: int
    received_files: int

    def apply(self, db: Connection, ring: KeyRing) -> None:
        for row in SHARES.rows(db, ring, shares.c.id == self.id):
            size = max(row.received_bytes, self.received_bytes)
            files = max(row.received_files, self.received_files)
            SHARES.reseal(db, ring, row, received_bytes=size, received_files=files)


class SetGrant(Change):
    """Changes the role that a shared folder gives. With no role, the sharing ends."""

    change: Literal["set grant"] = "set grant"
    id: bytes
    role: Literal["read", "write"] | None

    def apply(self, db: Connection, ring: KeyRing) -> None:
        if self.role is None:
            end_grants(db, grants.c.id == self.id)
            return
        GRANTS.update(db, ring, grants.c.id == self.id, role=self.role)
        if not may_write(self.role):
            upload_rows.drop(db, uploads.c.grant_id == self.id)


class TrashLinkedItem(Change):
    """A link's item goes to the trash, or comes back. A replay ends the link unless it is back."""

    change: Literal["trash linked item"] = "trash linked item"
    id: bytes
    is_back: bool

    def apply(self, db: Connection, ring: KeyRing) -> None:
        """The link follows its item by itself."""

    def apply_again(self, db: Connection, ring: KeyRing, later: Iterable[Change]) -> None:
        again = (isinstance(each, TrashLinkedItem) and each.id == self.id for each in later)
        if not self.is_back and not any(again):
            end_links(db, shares.c.id == self.id)


class OutdateFolders(Change):
    """A replay ends these, since an older catalogue has too much in their folders.

    There a folder still holds what has left it, or takes in what was uploaded to its old path.
    """

    change: Literal["outdate folders"] = "outdate folders"
    link_ids: tuple[bytes, ...]
    token_ids: tuple[bytes, ...]
    grant_ids: tuple[bytes, ...] = ()

    def apply(self, db: Connection, ring: KeyRing) -> None:
        """Links, tokens and grants follow their folders, and show only what those hold."""

    def apply_again(self, db: Connection, ring: KeyRing, later: Iterable[Change]) -> None:
        for link_id in self.link_ids:
            end_links(db, shares.c.id == link_id)
        for token_id in self.token_ids:
            EndCredential(id=token_id).apply(db, ring)
        for grant_id in self.grant_ids:
            end_grants(db, grants.c.id == grant_id)
