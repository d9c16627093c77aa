"""Ends all of an account's access in one step."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from app.access import revocations
from app.access.changes import EndLinks
from app.accounts import credentials, known_clients, records
from app.db.schema import shares
from app.vault.keyring import KeyRing


class RevokedCounts(NamedTuple):
    sessions: int
    tokens: int
    links: int

    def __str__(self) -> str:
        return f"sessions: {self.sessions}, tokens: {self.tokens}, links: {self.links}"


def revoke_all(
    db: Connection,
    ring: KeyRing,
    account_id: bytes,
    *,
    links: bool,
    session_id: bytes = b"",
    client_marks: tuple[bytes, ...] = (),
) -> RevokedCounts:
    """End the account's sessions and tokens and, with `links`, its links and grants.

    The session and the client that ask are spared, so that the owner is not shut out too.
    """
    sessions = sum(each.id != session_id for each in credentials.live(db, account_id, "session"))
    tokens = len(credentials.live(db, account_id, "token") + credentials.live(db, account_id, "s3"))
    owned_links = 0
    credentials.end_all(db, ring, account_id, sparing=session_id)
    records.end_password_links(db, ring, account_id)
    known_clients.forget(db, account_id, sparing=client_marks)
    if links:
        owned = select(func.count()).where(shares.c.owner_id == account_id)
        owned_links = db.execute(owned).scalar_one()
        revocations.apply_and_record(db, ring, EndLinks(account_id=account_id))
    return RevokedCounts(sessions, tokens, owned_links)
