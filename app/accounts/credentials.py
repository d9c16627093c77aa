"""API tokens and browser sessions. The catalogue holds only their hashes."""

import hashlib
import secrets
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, or_, select

from app.accounts import records
from app.accounts.records import Account
from app.errors import ForbiddenError, NotFoundError, UnauthenticatedError
from app.storage.schema import SECOND, accounts, credentials, new_id, now
from app.storage.statements import Statement

Kind = Literal["token", "session"]

SESSION_SECONDS = 14 * 24 * 3600


class Credential(NamedTuple):
    id: bytes
    kind: Kind
    label: str
    created_at: int
    expires_at: int | None
    read_only: bool
    last_used_at: int | None = None

    def expiry_of_new_token(self, wanted: int | None) -> int | None:
        """A token that could make a longer-lived one would never really expire."""
        if self.kind == "session" or self.expires_at is None:
            return wanted
        if wanted is not None and wanted > self.expires_at:
            raise ForbiddenError("A token can't make one that expires later than itself.")
        return wanted or self.expires_at


_LIVE = (
    select(*credentials.c[Credential._fields])
    .join_from(credentials, accounts)
    .where(
        or_(credentials.c.expires_at.is_(None), credentials.c.expires_at > bindparam("now")),
        accounts.c.disabled_at.is_(None),
    )
)
_HOLDER = Statement(
    _LIVE.add_columns(*records.COLUMNS).where(
        credentials.c.secret_hash == bindparam("hash"), credentials.c.kind == bindparam("wanted")
    )
)


def digest(secret: str) -> bytes:
    """The secrets are 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).digest()


def issue(
    db: Connection,
    account_id: bytes,
    kind: Kind,
    label: str = "",
    *,
    expires_at: int | None = None,
    read_only: bool = False,
) -> tuple[Credential, str]:
    """Make a credential, and give its secret this once."""
    secret, moment = f"sr_{secrets.token_urlsafe(32)}", now()
    if kind == "session":
        expires_at = moment + SESSION_SECONDS * SECOND
    last_used_at = moment if kind == "session" else None
    made = Credential(new_id(), kind, label, moment, expires_at, read_only, last_used_at)
    db.execute(delete(credentials).where(credentials.c.expires_at <= moment))
    row = made._asdict() | {"account_id": account_id, "secret_hash": digest(secret)}
    db.execute(insert(credentials).values(row))
    return made, secret


def holder(db: Connection, kind: Kind, secret: str) -> tuple[Credential, Account] | None:
    """The live credential, and whose it is."""
    row = _HOLDER.run(db, hash=digest(secret), wanted=kind, now=now())
    split = len(Credential._fields)
    return None if row is None else (Credential(*row[:split]), Account(*row[split:]))


def require_live(db: Connection, credential_id: bytes) -> Credential:
    """For a transaction that must not act for a caller who was shut out while it waited."""
    row = db.execute(_LIVE.where(credentials.c.id == credential_id), {"now": now()}).first()
    if row is None:
        raise UnauthenticatedError("The session or token has just ended.")
    return Credential(*row)


def live(db: Connection, account_id: bytes, kind: Kind) -> list[Credential]:
    query = _LIVE.where(credentials.c.account_id == account_id, credentials.c.kind == kind)
    rows = db.execute(query.order_by(credentials.c.created_at), {"now": now()})
    return [Credential(*row) for row in rows]


def revoke(db: Connection, account_id: bytes, kind: Kind, credential_id: bytes) -> None:
    query = delete(credentials).where(
        credentials.c.id == credential_id,
        credentials.c.account_id == account_id,
        credentials.c.kind == kind,
    )
    if not db.execute(query).rowcount:
        raise NotFoundError(f"There is no such {kind}.")


def end_sessions(db: Connection, account_id: bytes, *, sparing: bytes = b"") -> None:
    db.execute(
        delete(credentials).where(
            credentials.c.account_id == account_id,
            credentials.c.kind == "session",
            credentials.c.id != sparing,
        )
    )
