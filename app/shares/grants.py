"""What a link's cookie stands for: its password was given and, if counted, a download was spent.

A grant lapses soon after its last use, so a download can take hours and still be resumed.
"""

import secrets
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from app.accounts.credentials import digest
from app.errors import LinkUsedUpError
from app.shares.records import Share
from app.storage.schema import SECOND, now, share_grants, shares

RENEWAL_SECONDS = 600

_HOUR = 3600 * SECOND
_IDLE_LIFE = {True: _HOUR, False: 12 * _HOUR}
"""By whether it is counted."""
_LONGEST_LIFE = 7 * 24 * _HOUR
"""Else one download would buy every later version, for whoever keeps asking."""


class Grant(NamedTuple):
    secret: str
    counted: bool
    expires_at: int

    @property
    def due_for_renewal(self) -> bool:
        return now() + _IDLE_LIFE[self.counted] - self.expires_at > RENEWAL_SECONDS * SECOND


def find(db: Connection, share_id: bytes, secret: str) -> Grant | None:
    query = select(*share_grants.c["counted", "expires_at"]).where(
        _is(secret), share_grants.c.share_id == share_id, share_grants.c.expires_at > now()
    )
    row = db.execute(query).first()
    if row is None or int(secret.partition(".")[0], 16) + _LONGEST_LIFE < now():
        return None
    return Grant(secret, *row)


def issue(db: Connection, share_id: bytes, *, counted: bool) -> Grant:
    """The secret begins with the time, which its hash then vouches for."""
    moment = now()
    grant = Grant(f"{moment:x}.{secrets.token_urlsafe(32)}", counted, moment + _IDLE_LIFE[counted])
    lapsed = (share_grants.c.share_id == share_id) & (share_grants.c.expires_at <= moment)
    db.execute(delete(share_grants).where(lapsed))
    row = {"secret_hash": digest(grant.secret), "counted": counted, "expires_at": grant.expires_at}
    db.execute(insert(share_grants).values(share_id=share_id, **row))
    return grant


def renew(db: Connection, grant: Grant) -> None:
    """Unless a parallel request has counted it since, which gave it another life."""
    unchanged = _is(grant.secret) & (share_grants.c.counted == grant.counted)
    expires_at = now() + _IDLE_LIFE[grant.counted]
    db.execute(update(share_grants).where(unchanged).values(expires_at=expires_at))


def spend(db: Connection, share: Share, held: Grant | None) -> Grant:
    """Count one download. Requests that race with the same grant count once between them."""
    held = held and find(db, share.id, held.secret)
    if held and held.counted:
        return held
    one_left = shares.c.max_downloads.is_(None) | (shares.c.downloads < shares.c.max_downloads)
    count = update(shares).where(shares.c.id == share.id, one_left)
    if not db.execute(count.values(downloads=shares.c.downloads + 1)).rowcount:
        raise used_up()
    if held is None:
        return issue(db, share.id, counted=True)
    paid = Grant(held.secret, True, now() + _IDLE_LIFE[True])
    change = update(share_grants).where(_is(held.secret))
    db.execute(change.values(counted=True, expires_at=paid.expires_at))
    return paid


def used_up() -> LinkUsedUpError:
    return LinkUsedUpError("This link has been downloaded as many times as it allows.")


def _is(secret: str) -> ColumnElement[bool]:
    return share_grants.c.secret_hash == digest(secret)
