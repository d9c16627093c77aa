"""Limits the guesses at a secret, for each thing guessed at and for each address.

An attempt is counted before it is checked and forgiven if it succeeds, so guesses made in parallel
count too. Commit `forgive` or `withdraw` after a right guess, and do nothing after a wrong one.
"""

from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from app.accounts import known_clients
from app.accounts.known_clients import Client
from app.db.schema import login_attempts
from app.runtime.clock import SECOND, now
from app.runtime.errors import TooManyLoginsError
from app.runtime.ids import new_id
from app.store.store import Store

_ADDRESS_SCOPE = b"login by address"


class Attempt(NamedTuple):
    id: bytes
    subject: bytes

    def withdraw(self, db: Connection) -> None:
        """Stop counting this attempt as a failure. Earlier failures still count."""
        db.execute(delete(login_attempts).where(login_attempts.c.id == self.id))

    def forgive(self, db: Connection) -> None:
        """Clear all failures of this subject, but not the address's failures at other subjects.

        Otherwise a guesser could reset the address's count by signing in to an account of theirs.
        """
        self.withdraw(db)
        db.execute(delete(login_attempts).where(login_attempts.c.subject == self.subject))


class _Limit(NamedTuple):
    subject: bytes
    most: int
    setting: str


async def begin(store: Store, client: Client, subject: bytes, name: str | None = None) -> Attempt:
    """Count a guess at `subject`, an id or a keyed hash, or raise if it is one too many.

    A browser or an address that is known to the account `name` is counted by itself instead.
    """
    settings, ring = store.settings, store.vault.ring
    by_address = _Limit(
        ring.index(_ADDRESS_SCOPE, client.network),
        settings.login_failures_per_address,
        "LOGIN_FAILURES_PER_ADDRESS",
    )
    browser, address = (b"", b"") if name is None else client.marks(ring, name)

    def count(db: Connection) -> Attempt:
        known = known_clients.among(db, (browser, address))
        counted = next((mark for mark in (browser, address) if mark in known), subject)
        limits = [
            _Limit(counted, settings.login_failures_per_account, "LOGIN_FAILURES_PER_ACCOUNT")
        ]
        if counted != browser:  # A known browser is not blamed for others at its address.
            limits.append(by_address)
        return Attempt(_count(limits, settings.login_window * SECOND, db), counted)

    return await store.catalogue.write(count)


def clear(db: Connection, subjects: list[bytes]) -> None:
    """Clear the failures of these subjects, from the counts of the guessing addresses too."""
    theirs = select(login_attempts.c.id).where(login_attempts.c.subject.in_(subjects))
    db.execute(delete(login_attempts).where(login_attempts.c.id.in_(theirs)))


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
