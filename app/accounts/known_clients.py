"""The browsers and addresses from which an account has signed in.

Each has a count of failed attempts of its own, so that a stranger's guesses shut nobody out.
"""

import ipaddress
import secrets
from typing import NamedTuple, Self

from sqlalchemy import Connection, delete, insert, select

from app.db.schema import known_clients
from app.runtime.clock import now
from app.vault.keyring import KeyRing

_SCOPE = b"a known client: "
_MOST_KEPT = 40


class Client(NamedTuple):
    """The browser or program that a request comes from."""

    secret: str
    """A browser keeps one secret in a cookie, whichever accounts it signs in to."""
    address: str
    network: str
    user_agent: str

    @classmethod
    def of(cls, secret: str, address: str, user_agent: str) -> Self:
        """A client that sent no well-formed secret is given a new one."""
        is_ours = len(secret) == 32 and secret.isalnum()
        secret = secret if is_ours else secrets.token_hex(16)
        return cls(secret, address[:64], _network(address), user_agent)

    def marks(self, ring: KeyRing, name: str) -> tuple[bytes, bytes]:
        """The keyed hashes by which the account `name` knows this browser and this address."""
        return (
            ring.index(_SCOPE, f"{name} browser {self.secret}"),
            ring.index(_SCOPE, f"{name} address {self.network}"),
        )


def among(db: Connection, marks: tuple[bytes, ...]) -> set[bytes]:
    return set(db.scalars(select(known_clients.c.mark).where(known_clients.c.mark.in_(marks))))


def of_account(db: Connection, account_id: bytes) -> list[bytes]:
    """The marks of the account's known clients, the most recently seen first."""
    query = select(known_clients.c.mark).where(known_clients.c.account_id == account_id)
    return list(db.scalars(query.order_by(known_clients.c.seen_at.desc())))


def remember(db: Connection, account_id: bytes, marks: tuple[bytes, ...]) -> None:
    others = [mark for mark in of_account(db, account_id) if mark not in marks]
    dropped = [*marks, *others[_MOST_KEPT - len(marks) :]]
    db.execute(delete(known_clients).where(known_clients.c.mark.in_(dropped)))
    rows = [{"mark": mark, "account_id": account_id, "seen_at": now()} for mark in marks]
    db.execute(insert(known_clients), rows)


def forget(db: Connection, account_id: bytes, *, sparing: tuple[bytes, ...] = ()) -> None:
    theirs = known_clients.c.account_id == account_id
    db.execute(delete(known_clients).where(theirs, known_clients.c.mark.not_in(sparing)))


def _network(address: str) -> str:
    """One IPv6 customer has a whole /64 to draw addresses from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
