"""Ends all of an account's access in one step."""

from sqlalchemy import Connection, func, select

from app.access import revocations
from app.access.changes import EndLinks
from app.accounts import credentials, known_clients
from app.api.accounts.schemas import Revoked
from app.db.schema import shares
from app.vault.keyring import KeyRing


def revoke_all(
    db: Connection,
    ring: KeyRing,
    account_id: bytes,
    *,
    links: bool,
    session_id: bytes = b"",
    client_marks: tuple[bytes, ...] = (),
) -> Revoked:
    """All but the session and the client that ask for it, if they are given."""
    sessions = credentials.live(db, account_id, "session")
    revoked = Revoked(
        sessions=sum(each.id != session_id for each in sessions),
        tokens=len(credentials.live(db, account_id, "token")),
        links=0,
    )
    credentials.end_all(db, ring, account_id, sparing=session_id)
    known_clients.forget(db, account_id, sparing=client_marks)
    if links:
        owned = select(func.count()).where(shares.c.owner_id == account_id)
        revoked.links = db.execute(owned).scalar_one()
        revocations.enact(db, ring, EndLinks(account_id=account_id))
    return revoked
