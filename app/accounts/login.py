"""Checks a password, within the limits on failures for each account and each address.

An attempt is counted before it is checked and forgiven if it succeeds, so guesses made in parallel
count too. Names that don't exist are counted like those that do.
"""

import ipaddress
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, or_, select

from app.accounts import passwords, records
from app.accounts.records import Account
from app.errors import TooManyLoginsError, WrongPasswordError
from app.storage.schema import SECOND, login_attempts, new_id, now
from app.storage.store import Store

_ACCOUNT_SCOPE, _ADDRESS_SCOPE = b"login by account", b"login by address"


class _Limit(NamedTuple):
    subject: bytes
    most: int
    setting: str


async def check_password(store: Store, name: str, password: str, address: str) -> Account:
    ring, settings = store.vault.ring, store.settings
    by_account = ring.index(_ACCOUNT_SCOPE, records.canonical_name(name))
    by_address = ring.index(_ADDRESS_SCOPE, _network(address))
    limits = [
        _Limit(by_account, settings.login_failures_per_account, "LOGIN_FAILURES_PER_ACCOUNT"),
        _Limit(by_address, settings.login_failures_per_address, "LOGIN_FAILURES_PER_ADDRESS"),
    ]
    attempt = await store.catalogue.write(partial(_count, limits, settings.login_window * SECOND))
    found = await store.catalogue.read(lambda db: records.find(db, name))
    if not await passwords.verify(found[1] if found else None, password) or found is None:
        raise WrongPasswordError("The name or the password is wrong.")
    await store.catalogue.write(partial(_forgive, attempt, by_account))
    return found[0]


def _count(limits: list[_Limit], window: int, db: Connection) -> bytes:
    moment, attempt, made_at = now(), new_id(), login_attempts.c.made_at
    db.execute(delete(login_attempts).where(made_at <= moment - window))
    for limit in limits:
        earlier = select(made_at).where(login_attempts.c.subject == limit.subject)
        blocking = db.scalar(earlier.order_by(made_at.desc()).offset(limit.most - 1).limit(1))
        if blocking is not None:
            wait = (blocking + window - moment) // SECOND + 1
            raise TooManyLoginsError(
                f"Too many failed sign-ins (STRONGROOM_{limit.setting}). "
                f"Try again in {-(-wait // 60)} min.",
                {"Retry-After": str(wait)},
            )
        db.execute(insert(login_attempts).values(id=attempt, subject=limit.subject, made_at=moment))
    return attempt


def _forgive(attempt: bytes, by_account: bytes, db: Connection) -> None:
    """The address's other failures stand, or any account could launder guesses at the rest."""
    forgiven = or_(login_attempts.c.id == attempt, login_attempts.c.subject == by_account)
    db.execute(delete(login_attempts).where(forgiven))


def _network(address: str) -> str:
    """One IPv6 customer has a whole /64 to draw addresses from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
