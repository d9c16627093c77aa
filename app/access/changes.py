"""The changes that end access, each as a value that can be replayed on an older catalogue.

A replay never deletes a file: a backup may be restored just to get a deleted account back.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from app.access.rights import Role, may_write
from app.db import schema, spaces, upload_rows
from app.db.access_rows import ACCOUNTS, GRANTS, IDENTITIES, MEMBERS, PASSKEYS, SHARES, UPLOADS
from app.db.schema import (
    accounts,
    credentials,
    grants,
    members,
    recovery_codes,
    shares,
    teams,
    uploads,
)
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


class SetEmail(_Change):
    """An address can ask for a password link, so an earlier one must not come back."""

    change: Literal["set email"] = "set email"
    account_id: bytes
    email: str | None = Field(repr=False)

    def apply(self, db: Connection, ring: KeyRing) -> None:
        sealed = None
        if self.email is not None:
            sealed = ring.envelopes.seal("login", b"email" + self.account_id, self.email.encode())
        ACCOUNTS.update(db, ring, accounts.c.id == self.account_id, sealed_email=sealed)


class EndPasswordLinks(_Change):
    change: Literal["end password links"] = "end password links"
    account_id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        links = schema.password_links
        db.execute(delete(links).where(links.c.account_id == self.account_id))


class AddPasskey(_Change):
    """Where a second factor is required, it ends signing in by the password alone."""

    change: Literal["add passkey"] = "add passkey"
    id: bytes
    account_id: bytes
    credential_id: bytes
    public_key: bytes
    sign_count: int
    label: str
    created_at: int

    def apply(self, db: Connection, ring: KeyRing) -> None:
        keys = schema.passkeys
        if db.scalar(select(_exists(self.account_id))):
            db.execute(delete(keys).where(keys.c.credential_id == self.credential_id))
            PASSKEYS.insert(db, ring, **self.model_dump(exclude={"change"}))


class EndPasskeys(_Change):
    change: Literal["end passkeys"] = "end passkeys"
    ids: tuple[bytes, ...]

    def apply(self, db: Connection, ring: KeyRing) -> None:
        db.execute(delete(schema.passkeys).where(schema.passkeys.c.id.in_(self.ids)))


class SetIdentity(_Change):
    """Binds an account to someone at the OpenID provider, or to nobody."""

    change: Literal["set identity"] = "set identity"
    account_id: bytes
    subject_hash: bytes | None

    def apply(self, db: Connection, ring: KeyRing) -> None:
        rows, subject = schema.identities, self.subject_hash
        earlier = (rows.c.account_id == self.account_id) | (rows.c.subject_hash == subject)
        db.execute(delete(rows).where(earlier))
        if subject is not None and db.scalar(select(_exists(self.account_id))):
            IDENTITIES.insert(db, ring, subject_hash=subject, account_id=self.account_id)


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


class SetLinkTerms(_Change):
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


class SetGrant(_Change):
    """Changes the role that a shared folder gives. With no role, the sharing ends."""

    change: Literal["set grant"] = "set grant"
    id: bytes
    role: Literal["read", "write"] | None

    def apply(self, db: Connection, ring: KeyRing) -> None:
        if self.role is None:
            _end_grants(db, grants.c.id == self.id)
            return
        GRANTS.update(db, ring, grants.c.id == self.id, role=self.role)
        if not may_write(self.role):
            upload_rows.drop(db, uploads.c.grant_id == self.id)


class TrashLinkedItem(_Change):
    """A link's item goes to the trash, or comes back. A replay ends the link unless it is back."""

    change: Literal["trash linked item"] = "trash linked item"
    id: bytes
    is_back: bool

    def apply(self, db: Connection, ring: KeyRing) -> None:
        """The link follows its item by itself."""

    def apply_again(self, db: Connection, ring: KeyRing, later: Iterable[_Change]) -> None:
        again = (isinstance(each, TrashLinkedItem) and each.id == self.id for each in later)
        if not self.is_back and not any(again):
            _end_links(db, shares.c.id == self.id)


class OutdateFolders(_Change):
    """A replay ends these, since an older catalogue has too much in their folders.

    There a folder still holds what has left it, or takes in what was uploaded to its old path.
    """

    change: Literal["outdate folders"] = "outdate folders"
    link_ids: tuple[bytes, ...]
    token_ids: tuple[bytes, ...]
    grant_ids: tuple[bytes, ...] = ()

    def apply(self, db: Connection, ring: KeyRing) -> None:
        """Links, tokens and grants follow their folders, and show only what those hold."""

    def apply_again(self, db: Connection, ring: KeyRing, later: Iterable[_Change]) -> None:
        for link_id in self.link_ids:
            _end_links(db, shares.c.id == link_id)
        for token_id in self.token_ids:
            EndCredential(id=token_id).apply(db, ring)
        for grant_id in self.grant_ids:
            _end_grants(db, grants.c.id == grant_id)


class _FileChange(_Change):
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
            (SHARES, self.link_ids, uploads.c.sender_id, _end_links),
            (GRANTS, self.grant_ids, uploads.c.grant_id, _end_grants),
        ):
            for row in (
                each for one in ids for each in sealed.rows(db, ring, sealed.table.c.id == one)
            ):
                node_id = self.top_id if row.node_id == self.home_id else row.node_id
                place = select(schema.nodes.c.space_id).where(schema.nodes.c.id == node_id)
                if (space_id := db.scalar(place.where(_exists(self.heir_id)))) is None:
                    end(db, sealed.table.c.id == row.id)
                    continue
                sealed.reseal(
                    db, ring, row, owner_id=self.heir_id, node_id=node_id, space_id=space_id
                )
                for upload in UPLOADS.rows(db, ring, through == row.id):
                    spaces.refund(db, upload.space_id, upload.reserved)
                    spaces.add(db, space_id, upload.reserved, 0)
                    UPLOADS.reseal(db, ring, upload, space_id=space_id)


class SetRole(_Change):
    """One who may no longer write loses their uploads, and the links and grants not handed over."""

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
        kept = {"has_given_way": db.scalar(select(members.c.has_given_way).where(this))}
        db.execute(delete(members).where(this))
        if self.role is not None:
            MEMBERS.insert(db, ring, team_id=team_id, account_id=account_id, role=self.role, **kept)
        if not may_write(self.role):
            theirs = (shares.c.owner_id == account_id) & (shares.c.space_id == team_id)
            granted = (grants.c.owner_id == account_id) & (grants.c.space_id == team_id)
            if self.links_to is not None:
                SHARES.update(db, ring, theirs, _exists(self.links_to), owner_id=self.links_to)
                GRANTS.update(db, ring, granted, _exists(self.links_to), owner_id=self.links_to)
            _end_links(db, theirs)
            _end_grants(db, granted)
            upload_rows.drop(db, uploads.c.sender_id == account_id, uploads.c.space_id == team_id)
        if self.role is None:
            of_team = uploads.c.grant_id.in_(select(grants.c.id).filter_by(grantee_id=team_id))
            upload_rows.drop(db, uploads.c.sender_id == account_id, of_team)


class SetRetention(_Change):
    """Under an older catalogue's rule, the clean-up might delete what is now to be kept."""

    change: Literal["set retention"] = "set retention"
    space_id: bytes
    own: dict[str, int | float | None]

    def apply(self, db: Connection, ring: KeyRing) -> None:
        rows = schema.spaces
        db.execute(
            update(rows).where(rows.c.id == self.space_id).values(retention=self.own or None)
        )


class CloseAccount(_Change):
    """What deleting an account does to its access."""

    change: Literal["close account"] = "close account"
    account_id: bytes
    at: int

    def apply(self, db: Connection, ring: KeyRing) -> None:
        ACCOUNTS.update(db, ring, accounts.c.id == self.account_id, disabled_at=self.at)
        _end_links(db, shares.c.owner_id == self.account_id)
        _end_grants(db, grants.c.owner_id == self.account_id)
        _end_grants(db, grants.c.grantee_id == self.account_id)
        upload_rows.drop(db, uploads.c.sender_id == self.account_id)
        for table in (members, credentials):
            db.execute(delete(table).where(table.c.account_id == self.account_id))


class CloseTeam(_Change):
    """What deleting a team does to the access to it."""

    change: Literal["close team"] = "close team"
    team_id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        _end_links(db, shares.c.space_id == self.team_id)
        _end_grants(db, (grants.c.space_id == self.team_id) | (grants.c.grantee_id == self.team_id))
        db.execute(delete(members).where(members.c.team_id == self.team_id))


AccessChange = Annotated[
    EndCredential
    | EndCredentials
    | SetSignIn
    | SetEmail
    | EndPasswordLinks
    | AddPasskey
    | EndPasskeys
    | SetIdentity
    | EndLink
    | EndLinks
    | SetLinkTerms
    | CountDownloads
    | CountDropped
    | SetGrant
    | TrashLinkedItem
    | OutdateFolders
    | RestoreVersions
    | MoveToSpace
    | HandOver
    | SetRole
    | SetRetention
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


def _end_grants(db: Connection, which: ColumnElement[bool]) -> None:
    upload_rows.drop(db, uploads.c.grant_id.in_(select(grants.c.id).where(which)))
    db.execute(delete(grants).where(which))
