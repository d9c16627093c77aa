"""Limits the guesses at a secret, for each thing guessed at and for each address.

An attempt is counted before it is checked and forgiven if it succeeds, so guesses made in parallel
count too. Commit `forgive` or `withdraw` after a right guess, and do nothing after a wrong one.
"""

import ipaddress
from functools import partial
from typing import NamedTuple

from fastapi import Request
from sqlalchemy import Connection, delete, insert, select

from app.errors import TooManyLoginsError
from app.http.context import store_of
from app.storage.schema import SECOND, login_attempts, new_id, now

_ADDRESS_SCOPE = b"login by address"


class Attempt(NamedTuple):
    id: bytes
    subject: bytes

    def withdraw(self, db: Connection) -> None:
        """This one was no failure. Earlier ones stand."""
        db.execute(delete(login_attempts).where(login_attempts.c.id == self.id))

    def forgive(self, db: Connection) -> None:
        """The address's other failures stand, or any account could launder guesses at the rest."""
        self.withdraw(db)
        clear(db, self.subject)


class _Limit(NamedTuple):
    subject: bytes
    most: int
    setting: str


async def begin(request: Request, subject: bytes) -> Attempt:
    """Count a guess at `subject`, an id or a keyed hash, or raise if it is one too many."""
    store = store_of(request)
    settings, address = store.settings, request.client.host if request.client else ""
    by_address = store.vault.ring.index(_ADDRESS_SCOPE, _network(address))
    limits = [
        _Limit(subject, settings.login_failures_per_account, "LOGIN_FAILURES_PER_ACCOUNT"),
        _Limit(by_address, settings.login_failures_per_address, "LOGIN_FAILURES_PER_ADDRESS"),
    ]
    window = settings.login_window * SECOND
    return Attempt(await store.catalogue.write(partial(_count, limits, window)), subject)


def clear(db: Connection, subject: bytes) -> None:
    db.execute(delete(login_attempts).where(login_attempts.c.subject == subject))


def clear_all(db: Connection) -> None:
    db.execute(delete(login_attempts))


def _count(limits: list[_Limit], window: int, db: Connection) -> bytes:
    moment, attempt, made_at = now(), new_id(), login_attempts.c.made_at
    db.execute(delete(login_attempts).where(made_at <= moment - window))
    for limit in limits:
        earlier = select(made_at).where(login_attempts.c.subject == limit.subject)
        blocking = db.scalar(earlier.order_by(made_at.desc()).offset(limit.most - 1).limit(1))
        if blocking is not None:
            wait = (blocking + window - moment) // SECOND + 1
            raise TooManyLoginsError(
                f"Too many failed attempts (STRONGROOM_{limit.setting}). "
                f"Try again in {-(-wait // 60)} min.",
                {"Retry-After": str(wait)},
            )
        db.execute(insert(login_attempts).values(id=attempt, subject=limit.subject, made_at=moment))
    return attempt


def _network(address: str) -> str:
    """One IPv6 customer has a whole /64 to draw addresses from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
