"""The browsers and addresses from which an account has signed in.

Each has a count of failed attempts of its own, so that a stranger's guesses shut nobody out.
"""

import ipaddress
import secrets
from typing import NamedTuple, Self

from fastapi import Request, Response
from sqlalchemy import Connection, delete, insert, select

from app.db.schema import known_clients
from app.http.context import is_encrypted, store_of
from app.runtime.clock import now
from app.vault.keyring import KeyRing

_COOKIE = "strongroom_browser"
_COOKIE_SECONDS = 400 * 24 * 3600
"""The longest that browsers allow."""
_SCOPE = b"a known client: "
_MOST_KEPT = 40


class Client(NamedTuple):
    """One browser keeps one secret, whichever accounts it signs in to."""

    secret: str
    network: str

    @classmethod
    def of(cls, request: Request) -> Self:
        secret = request.cookies.get(_COOKIE, "")
        is_ours = len(secret) == 32 and secret.isalnum()
        address = request.client.host if request.client else ""
        return cls(secret if is_ours else secrets.token_hex(16), _network(address))

    def marks(self, ring: KeyRing, name: str) -> tuple[bytes, bytes]:
        """Its browser's and its address's, for the account of this name."""
        return (
            ring.index(_SCOPE, f"{name} browser {self.secret}"),
            ring.index(_SCOPE, f"{name} address {self.network}"),
        )

    def set_cookie(self, request: Request, response: Response) -> None:
        response.set_cookie(
            _COOKIE,
            self.secret,
            max_age=_COOKIE_SECONDS,
            path=f"{store_of(request).settings.base_path}/api/v1",
            secure=is_encrypted(request),
            httponly=True,
            samesite="strict",
        )


def among(db: Connection, marks: tuple[bytes, ...]) -> set[bytes]:
    return set(db.scalars(select(known_clients.c.mark).where(known_clients.c.mark.in_(marks))))


def of_account(db: Connection, account_id: bytes) -> list[bytes]:
    """The latest first."""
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
