"""API tokens and browser sessions. The catalogue holds only their hashes."""

import hashlib
import secrets
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, or_, select

from app.accounts import records
from app.accounts.records import Account
from app.errors import NotFoundError
from app.storage.schema import SECOND, accounts, credentials, new_id, now

Kind = Literal["token", "session"]

SESSION_SECONDS = 14 * 24 * 3600

_HOLDER = (
    select(credentials.c.id, *records.COLUMNS)
    .join_from(credentials, accounts)
    .where(
        credentials.c.secret_hash == bindparam("hash"),
        credentials.c.kind == bindparam("wanted"),
        or_(credentials.c.expires_at.is_(None), credentials.c.expires_at > bindparam("now")),
    )
)


class Credential(NamedTuple):
    id: bytes
    label: str
    created_at: int


def digest(secret: str) -> bytes:
    """The secrets are 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).digest()


def issue(db: Connection, account_id: bytes, kind: Kind, label: str = "") -> tuple[Credential, str]:
    """Make a credential, and give its secret this once."""
    secret = f"sr_{secrets.token_urlsafe(32)}"
    made = Credential(new_id(), label, now())
    expires_at = made.created_at + SESSION_SECONDS * SECOND if kind == "session" else None
    db.execute(delete(credentials).where(credentials.c.expires_at <= made.created_at))
    db.execute(
        insert(credentials).values(
            account_id=account_id,
            kind=kind,
            secret_hash=digest(secret),
            expires_at=expires_at,
            **made._asdict(),
        )
    )
    return made, secret


def holder(db: Connection, kind: Kind, secret: str) -> tuple[bytes, Account] | None:
    """The live credential's id, and whose it is."""
    row = db.execute(_HOLDER, {"hash": digest(secret), "wanted": kind, "now": now()}).first()
    return None if row is None else (row[0], Account(*row[1:]))


def tokens(db: Connection, account_id: bytes) -> list[Credential]:
    query = (
        select(*credentials.c["id", "label", "created_at"])
        .where(credentials.c.account_id == account_id, credentials.c.kind == "token")
        .order_by(credentials.c.created_at)
    )
    return [Credential(*row) for row in db.execute(query)]


def revoke(db: Connection, account_id: bytes, kind: Kind, credential_id: bytes) -> None:
    query = delete(credentials).where(
        credentials.c.id == credential_id,
        credentials.c.account_id == account_id,
        credentials.c.kind == kind,
    )
    if not db.execute(query).rowcount:
        raise NotFoundError(f"There is no such {kind}.")
