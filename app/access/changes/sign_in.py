"""Changes to how an account signs in, and to its sessions and tokens."""

from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, delete, insert, select

from app.access.changes.base import Change, account_exists
from app.db import schema
from app.db.access_rows import ACCOUNTS, IDENTITIES, PASSKEYS
from app.db.schema import (
    accounts,
    credentials,
    recovery_codes,
)
from app.vault.keyring import KeyRing


class EndCredential(Change):
    """Ends a session, or a token with all the tokens that were made from it."""

    change: Literal["end credential"] = "end credential"
    id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        ids = credentials.c.id
        top = select(ids).where(ids == self.id).cte(recursive=True, nesting=True)
        family = top.union(select(ids).where(credentials.c.parent_id == top.c.id))
        db.execute(delete(credentials).where(ids.in_(select(family.c.id))))


class EndCredentials(Change):
    change: Literal["end credentials"] = "end credentials"
    account_id: bytes
    kinds: tuple[str, ...]
    sparing: bytes = b""

    def apply(self, db: Connection, ring: KeyRing) -> None:
        theirs = (credentials.c.account_id == self.account_id) & credentials.c.kind.in_(self.kinds)
        db.execute(delete(credentials).where(theirs, credentials.c.id != self.sparing))


class SetSignIn(Change):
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


class SetEmail(Change):
    """An address can ask for a password link, so an earlier one must not come back."""

    change: Literal["set email"] = "set email"
    account_id: bytes
    email: str | None = Field(repr=False)

    def apply(self, db: Connection, ring: KeyRing) -> None:
        sealed = None
        if self.email is not None:
            sealed = ring.envelopes.seal("login", b"email" + self.account_id, self.email.encode())
        ACCOUNTS.update(db, ring, accounts.c.id == self.account_id, sealed_email=sealed)


class EndPasswordLinks(Change):
    change: Literal["end password links"] = "end password links"
    account_id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        links = schema.password_links
        db.execute(delete(links).where(links.c.account_id == self.account_id))


class AddPasskey(Change):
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
        if db.scalar(select(account_exists(self.account_id))):
            db.execute(delete(keys).where(keys.c.credential_id == self.credential_id))
            PASSKEYS.insert(db, ring, **self.model_dump(exclude={"change"}))


class EndPasskeys(Change):
    change: Literal["end passkeys"] = "end passkeys"
    ids: tuple[bytes, ...]

    def apply(self, db: Connection, ring: KeyRing) -> None:
        db.execute(delete(schema.passkeys).where(schema.passkeys.c.id.in_(self.ids)))


class SetIdentity(Change):
    """Binds an account to someone at the OpenID provider, or to nobody."""

    change: Literal["set identity"] = "set identity"
    account_id: bytes
    subject_hash: bytes | None

    def apply(self, db: Connection, ring: KeyRing) -> None:
        rows, subject = schema.identities, self.subject_hash
        earlier = (rows.c.account_id == self.account_id) | (rows.c.subject_hash == subject)
        db.execute(delete(rows).where(earlier))
        if subject is not None and db.scalar(select(account_exists(self.account_id))):
            IDENTITIES.insert(db, ring, subject_hash=subject, account_id=self.account_id)
