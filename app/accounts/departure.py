"""What ends when an account may no longer write to a space."""

from sqlalchemy import Connection, delete, select

from app.storage import removal
from app.storage.schema import shares


def end_links_and_uploads(db: Connection, account_id: bytes, space_id: bytes | None = None) -> None:
    """In one space, or in all. What strangers were sending to its drop links goes too."""
    theirs = shares.c.owner_id == account_id
    if space_id is not None:
        theirs &= shares.c.space_id == space_id
    for sender_id in [account_id, *db.scalars(select(shares.c.id).where(theirs))]:
        removal.abandon_uploads(db, sender_id, space_id)
    db.execute(delete(shares).where(theirs))
