"""API tokens, S3 keys and browser sessions. They are found by the hashes of their secrets."""

import hashlib
import secrets
import string
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, delete, or_, select

from app.access import revocations
from app.access.changes import EndCredential, EndCredentials
from app.access.rights import UNLIMITED, Scope, TokenRights
from app.accounts.records import Account
from app.db.access_rows import ACCOUNTS, CREDENTIALS
from app.db.catalogue import once_per_snapshot
from app.db.schema import accounts, credentials
from app.db.statements import Statement, Values
from app.runtime.clock import SECOND, now
from app.runtime.errors import ForbiddenError, NotFoundError, UnauthenticatedError
from app.runtime.ids import new_id
from app.vault.keyring import KeyRing

Kind = Literal["token", "session", "s3"]

SESSION_SECONDS = 14 * 24 * 3600


class Credential(NamedTuple):
    id: bytes
    kind: Kind
    label: str
    created_at: int
    expires_at: int | None
    last_used_at: int | None
    parent_id: bytes | None
    rights: TokenRights
    space_id: bytes | None
    folder_id: bytes | None

    @property
    def scope(self) -> Scope:
        return Scope(self.rights, self.space_id, self.folder_id)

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
_SEALED = _LIVE.add_columns(
    *(column.label(f"sealed_{column.name}") for column in CREDENTIALS.columns), *ACCOUNTS.columns
)
_BY_ID = Statement(_SEALED.where(credentials.c.id == bindparam("credential")))
_BY_SECRET = Statement(
    _SEALED.where(
        credentials.c.secret_hash == bindparam("hash"), credentials.c.kind == bindparam("wanted")
    )
)


def digest(secret: str) -> bytes:
    """The secrets are over 200 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).digest()


def issue(
    db: Connection,
    ring: KeyRing,
    account_id: bytes,
    kind: Kind,
    label: str = "",
    *,
    expires_at: int | None = None,
    scope: Scope = UNLIMITED,
    parent_id: bytes | None = None,
) -> tuple[Credential, str]:
    """Make a credential, and give its secret this once."""
    secret, moment = f"sr_{secrets.token_urlsafe(32)}", now()
    if kind == "s3":  # As long as S3's own, and with nothing that a shell or a URL would mangle.
        secret = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(40))
    if kind == "session":
        expires_at = moment + SESSION_SECONDS * SECOND
    last_used_at = moment if kind == "session" else None
    made = Credential(new_id(), kind, label, moment, expires_at, last_used_at, parent_id, *scope)
    db.execute(delete(credentials).where(credentials.c.expires_at <= moment))
    sealed = ring.envelopes.seal("s3", made.id, secret.encode()) if kind == "s3" else None
    secret_columns = {"secret_hash": digest(secret), "sealed_secret": sealed}
    CREDENTIALS.insert(db, ring, account_id=account_id, **secret_columns, **made._asdict())
    return made, secret


def holder(
    db: Connection, ring: KeyRing, kind: Kind, secret: str
) -> tuple[Credential, Account] | None:
    """The live credential that has this secret, and its account."""
    hashed = digest(secret)
    return once_per_snapshot(
        db,
        (kind, hashed),
        lambda: _if_genuine(ring, _BY_SECRET.run(db, hash=hashed, wanted=kind, now=now())),
    )


def require_live(db: Connection, ring: KeyRing, credential_id: bytes) -> tuple[Credential, Account]:
    """Raises if the credential has ended, so that work which began earlier stops too."""
    found = once_per_snapshot(
        db,
        ("credential", credential_id),
        lambda: _if_genuine(ring, _BY_ID.run(db, credential=credential_id, now=now())),
    )
    if found is None:
        raise UnauthenticatedError("The session or token has just ended.")
    return found


def live(db: Connection, account_id: bytes, kind: Kind) -> list[Credential]:
    query = _LIVE.where(credentials.c.account_id == account_id, credentials.c.kind == kind)
    rows = db.execute(query.order_by(credentials.c.created_at), {"now": now()})
    return [Credential(*row) for row in rows]


def revoke(
    db: Connection, ring: KeyRing, account_id: bytes, kind: Kind, credential_id: bytes
) -> None:
    """The tokens that a token has made end with it, and so do theirs."""
    query = select(credentials.c.id).where(
        credentials.c.id == credential_id,
        credentials.c.account_id == account_id,
        credentials.c.kind == kind,
    )
    if db.scalar(query) is None:
        raise NotFoundError(f"There is no such {'key' if kind == 's3' else kind}.")
    revocations.apply_and_record(db, ring, EndCredential(id=credential_id))


def end_session(db: Connection, ring: KeyRing, session_id: bytes) -> None:
    revocations.apply_and_record(db, ring, EndCredential(id=session_id))


def is_suspended(db: Connection, credential_id: bytes, secret: str) -> bool:
    """Whether the credential has this secret, and would work again if its account were enabled."""
    this = (credentials.c.id == credential_id) & (credentials.c.secret_hash == digest(secret))
    query = select(accounts.c.disabled_at).join_from(credentials, accounts).where(this)
    return db.scalar(query) is not None


def end_all(
    db: Connection,
    ring: KeyRing,
    account_id: bytes,
    *,
    keep_tokens: bool = False,
    sparing: bytes = b"",
) -> None:
    kinds = ("session",) if keep_tokens else ("session", "token", "s3")
    revocations.apply_and_record(
        db, ring, EndCredentials(account_id=account_id, kinds=kinds, sparing=sparing)
    )


def _if_genuine(ring: KeyRing, row: Values | None) -> tuple[Credential, Account] | None:
    if row is None:
        return None
    start, end = len(Credential._fields), -len(ACCOUNTS.columns)
    credential, sealed, account = row[:start], row[start:end], row[end:]
    if CREDENTIALS.is_genuine(ring, sealed) and ACCOUNTS.is_genuine(ring, account):
        return Credential(*credential), Account(*account[: len(Account._fields)])
    return None
