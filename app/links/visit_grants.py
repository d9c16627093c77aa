"""What a link's cookie stands for: its password was given and, if counted, a download was spent.

A grant lapses soon after its last use, so a download can take hours and still be resumed.
"""

import secrets
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete

from app.access import revocations
from app.access.changes import CountDownloads
from app.accounts.credentials import digest
from app.db import spaces
from app.db.access_rows import SHARE_GRANTS
from app.db.schema import share_grants
from app.links.records import Share
from app.runtime.clock import SECOND, now
from app.runtime.errors import LinkUsedUpError
from app.vault.keyring import KeyRing

RENEWAL_SECONDS = 600

_HOUR = 3600 * SECOND
_IDLE_LIFE = {True: _HOUR, False: 12 * _HOUR}
"""How long an unused grant lasts, by whether a download was spent on it."""
_LONGEST_LIFE = 7 * 24 * _HOUR
"""Without this limit, one download would last for ever for whoever keeps asking."""


class Grant(NamedTuple):
    secret: str
    as_of: int | None
    """What its download paid for: the file's version of this time, or the folder as it then was."""
    expires_at: int

    @property
    def counted(self) -> bool:
        return self.as_of is not None

    @property
    def due_for_renewal(self) -> bool:
        return now() + _IDLE_LIFE[self.counted] - self.expires_at > RENEWAL_SECONDS * SECOND

    def covers(self, share: Share, there_since: int) -> bool:
        if self.as_of is None or share.type == "file":
            return there_since == self.as_of
        return there_since <= self.as_of


def find(db: Connection, ring: KeyRing, share_id: bytes, secret: str) -> Grant | None:
    live = (share_grants.c.share_id == share_id) & (share_grants.c.expires_at > now())
    for row in SHARE_GRANTS.rows(db, ring, _is(secret), live):
        if int(secret.partition(".")[0], 16) + _LONGEST_LIFE >= now():
            return Grant(secret, row.as_of, row.expires_at)
    return None


def issue(db: Connection, ring: KeyRing, share_id: bytes, as_of: int | None = None) -> Grant:
    """The secret begins with the time of issue, so that the stored hash protects that too."""
    moment = now()
    secret = f"{moment:x}.{secrets.token_urlsafe(32)}"
    expires_at = moment + _IDLE_LIFE[as_of is not None]
    lapsed = (share_grants.c.share_id == share_id) & (share_grants.c.expires_at <= moment)
    db.execute(delete(share_grants).where(lapsed))
    SHARE_GRANTS.insert(
        db, ring, share_id=share_id, secret_hash=digest(secret), as_of=as_of, expires_at=expires_at
    )
    return Grant(secret, as_of, expires_at)


def renew(db: Connection, ring: KeyRing, grant: Grant) -> None:
    """Extend the grant, unless a parallel request has counted it and so set its expiry."""
    unchanged = _is(grant.secret) & (share_grants.c.as_of == grant.as_of)
    SHARE_GRANTS.update(db, ring, unchanged, expires_at=now() + _IDLE_LIFE[grant.counted])


def spend(
    db: Connection, ring: KeyRing, share: Share, held: Grant | None, there_since: int
) -> Grant:
    """Count one download. Requests that race with the same grant count once between them."""
    held = held and find(db, ring, share.id, held.secret)
    if held and held.covers(share, there_since):
        return held
    if share.downloads_left == 0:
        raise used_up()
    count = CountDownloads(id=share.id, downloads=share.downloads + 1)
    if share.max_downloads is None:
        count.apply(db, ring)
    else:
        revocations.apply_and_record(db, ring, count)
    as_of = there_since if share.type == "file" else spaces.state(db, share.space_id).clock
    if held is None:
        return issue(db, ring, share.id, as_of)
    paid = Grant(held.secret, as_of, now() + _IDLE_LIFE[True])
    SHARE_GRANTS.update(db, ring, _is(held.secret), as_of=as_of, expires_at=paid.expires_at)
    return paid


def used_up() -> LinkUsedUpError:
    return LinkUsedUpError("This link has been downloaded as many times as it allows.")


def _is(secret: str) -> ColumnElement[bool]:
    return share_grants.c.secret_hash == digest(secret)
