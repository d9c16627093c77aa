"""The changes that end access, each as a value that can be replayed on an older catalogue.

A replay never deletes a file: a backup may be restored just to get a deleted account back.
"""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, delete, insert, select

from app.access.rights import Role, may_write
from app.db import upload_rows
from app.db.access_rows import ACCOUNTS, MEMBERS, SHARES
from app.db.schema import accounts, credentials, members, recovery_codes, shares, teams, uploads
from app.vault.keyring import KeyRing


class _Change(BaseModel):
    model_config = ConfigDict(
        frozen=True, ser_json_bytes="hex", val_json_bytes="hex", hide_input_in_errors=True
    )

    def apply(self, db: Connection, ring: KeyRing) -> None:
        """Make the change, skipping any account, link or team that the catalogue lacks."""
        raise NotImplementedError

    def apply_again(self, db: Connection, ring: KeyRing, later: Iterable["_Change"]) -> None:
        """Replay the change on a catalogue that is older than it, and than the `later` ones."""
        self.apply(db, ring)


class EndCredential(_Change):
    """Ends a session, or a token with all the tokens that were made from it."""

    change: Literal["end credential"] = "end credential"
    id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        ids = credentials.c.id
        top = select(ids).where(ids == self.id).cte(recursive=True, nesting=True)
        family = top.union(select(ids).where(credentials.c.parent_id == top.c.id))
        db.execute(delete(credentials).where(ids.in_(select(family.c.id))))


class EndCredentials(_Change):
    change: Literal["end credentials"] = "end credentials"
    account_id: bytes
    kinds: tuple[str, ...]
    sparing: bytes = b""

    def apply(self, db: Connection, ring: KeyRing) -> None:
        theirs = (credentials.c.account_id == self.account_id) & credentials.c.kind.in_(self.kinds)
        db.execute(delete(credentials).where(theirs, credentials.c.id != self.sparing))


class SetSignIn(_Change):
    """Sets all that decides whether an account can sign in, and whether as an administrator."""

    change: Literal["set sign-in"] = "set sign-in"
    account_id: bytes
    password_hash: str = Field(repr=False)
    is_admin: bool
    disabled_at: int | None
    sealed_totp: bytes | None
    totp_step: int | None
    code_hashes: tuple[bytes, ...]

    def apply(self, db: Connection, ring: KeyRing) -> None:
        this = accounts.c.id == self.account_id
        if db.scalar(select(accounts.c.id).where(this)) is None:
            return
        columns = self.model_dump(exclude={"change", "account_id", "code_hashes"})
        ACCOUNTS.update(db, ring, this, **columns)
        db.execute(delete(recovery_codes).where(recovery_codes.c.account_id == self.account_id))
        for each in self.code_hashes:
            db.execute(insert(recovery_codes).values(account_id=self.account_id, code_hash=each))


class EndLink(_Change):
    change: Literal["end link"] = "end link"
    id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        _end_links(db, shares.c.id == self.id)


class EndLinks(_Change):
    change: Literal["end links"] = "end links"
    account_id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        _end_links(db, shares.c.owner_id == self.account_id)


class CountDownloads(_Change):
    change: Literal["count downloads"] = "count downloads"
    id: bytes
    downloads: int

    def apply(self, db: Connection, ring: KeyRing) -> None:
        behind = (shares.c.id == self.id) & (shares.c.downloads < self.downloads)
        SHARES.update(db, ring, behind, downloads=self.downloads)


class CountDropped(_Change):
    change: Literal["count dropped"] = "count dropped"
    id: bytes
    received_bytes: int
    received_files: int

    def apply(self, db: Connection, ring: KeyRing) -> None:
        for row in SHARES.rows(db, ring, shares.c.id == self.id):
            size = max(row.received_bytes, self.received_bytes)
            files = max(row.received_files, self.received_files)
            SHARES.reseal(db, ring, row, received_bytes=size, received_files=files)


class MoveLinkedItem(_Change):
    """An older catalogue has the item at its old path, so the link may have to end there.

    Otherwise it would show a deleted item, or its folder would take in what was uploaded to that
    path since, which nobody has shared.
    """

    change: Literal["move linked item"] = "move linked item"
    id: bytes
    to_trash: bool
    shows_a_folder: bool

    def apply(self, db: Connection, ring: KeyRing) -> None:
        """The link follows its item by itself."""

    def apply_again(self, db: Connection, ring: KeyRing, later: Iterable[_Change]) -> None:
        moves_again = (isinstance(each, MoveLinkedItem) and each.id == self.id for each in later)
        if self.shows_a_folder or (self.to_trash and not any(moves_again)):
            _end_links(db, shares.c.id == self.id)


class LeaveLinkedFolder(_Change):
    """An older catalogue has the item in the folder still, so the folder's link must end there."""

    change: Literal["leave linked folder"] = "leave linked folder"
    id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        """The link shows only what the folder holds."""

    def apply_again(self, db: Connection, ring: KeyRing, later: Iterable[_Change]) -> None:
        _end_links(db, shares.c.id == self.id)


class MoveLinkToSpace(_Change):
    """A replay ends the link, since the changes that end links find them by space and owner.

    An older catalogue has the link in its old space and with its old owner, where they miss it.
    """

    change: Literal["move link to space"] = "move link to space"
    id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        """The move itself changes the link's row."""

    def apply_again(self, db: Connection, ring: KeyRing, later: Iterable[_Change]) -> None:
        _end_links(db, shares.c.id == self.id)


class MoveTokenFolder(_Change):
    """A replay ends the token, since at its old path the folder would take in others' uploads."""

    change: Literal["move token folder"] = "move token folder"
    id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        """The token follows its folder by itself."""

    def apply_again(self, db: Connection, ring: KeyRing, later: Iterable[_Change]) -> None:
        EndCredential(id=self.id).apply(db, ring)


class SetRole(_Change):
    """A member who may no longer write loses their uploads there, and any links not handed over."""

    change: Literal["set role"] = "set role"
    team_id: bytes
    account_id: bytes
    role: Role | None
    links_to: bytes | None = None

    def apply(self, db: Connection, ring: KeyRing) -> None:
        team_id, account_id = self.team_id, self.account_id
        both = select(teams.c.id).where(teams.c.id == team_id, _exists(account_id))
        if db.scalar(both) is None:
            return
        this = (members.c.team_id == team_id) & (members.c.account_id == account_id)
        db.execute(delete(members).where(this))
        if self.role is not None:
            MEMBERS.insert(db, ring, team_id=team_id, account_id=account_id, role=self.role)
        if not may_write(self.role):
            theirs = (shares.c.owner_id == account_id) & (shares.c.space_id == team_id)
            if self.links_to is not None:
                SHARES.update(db, ring, theirs, _exists(self.links_to), owner_id=self.links_to)
            _end_links(db, theirs)
            upload_rows.drop(db, uploads.c.sender_id == account_id, uploads.c.space_id == team_id)


class CloseAccount(_Change):
    """What deleting an account does to its access."""

    change: Literal["close account"] = "close account"
    account_id: bytes
    at: int

    def apply(self, db: Connection, ring: KeyRing) -> None:
        ACCOUNTS.update(db, ring, accounts.c.id == self.account_id, disabled_at=self.at)
        _end_links(db, shares.c.owner_id == self.account_id)
        upload_rows.drop(db, uploads.c.sender_id == self.account_id)
        for table in (members, credentials):
            db.execute(delete(table).where(table.c.account_id == self.account_id))


class CloseTeam(_Change):
    """What deleting a team does to the access to it."""

    change: Literal["close team"] = "close team"
    team_id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        _end_links(db, shares.c.space_id == self.team_id)
        db.execute(delete(members).where(members.c.team_id == self.team_id))


AccessChange = Annotated[
    EndCredential
    | EndCredentials
    | SetSignIn
    | EndLink
    | EndLinks
    | CountDownloads
    | CountDropped
    | MoveLinkedItem
    | LeaveLinkedFolder
    | MoveLinkToSpace
    | MoveTokenFolder
    | SetRole
    | CloseAccount
    | CloseTeam,
    Field(discriminator="change"),
]


def _exists(account_id: bytes) -> ColumnElement[bool]:
    return select(accounts.c.id).where(accounts.c.id == account_id).exists()


def _end_links(db: Connection, which: ColumnElement[bool]) -> None:
    """Delete these links, and the unfinished uploads that were coming through them."""
    upload_rows.drop(db, uploads.c.sender_id.in_(select(shares.c.id).where(which)))
    db.execute(delete(shares).where(which))
