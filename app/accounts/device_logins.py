"""Lets a device get a token by asking, while its user approves in the browser.

The device keeps a secret, and hands the browser a *ticket*: its sealed request, with the secret's
hash. Anyone may ask, so nothing is stored until a ticket is approved. The token is made only when
the device fetches it, and only if the credential that approved is still live.
"""

import base64
import json
import secrets
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from app.access.rights import Scope
from app.accounts import credentials, factor_policy
from app.accounts.callers import Caller
from app.accounts.credentials import Credential
from app.accounts.records import Account
from app.db.access_rows import DEVICE_LOGINS, AnyRow
from app.db.schema import device_logins
from app.runtime.clock import SECOND, now
from app.runtime.errors import NotFoundError, UnauthenticatedError
from app.store.store import Store
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

_LIFETIME = 20 * 60 * SECOND
_LONGEST_LABEL = 100


class Ticket(NamedTuple):
    poll_hash: str
    label: str
    address: str
    expires_at: int


def begin(ring: KeyRing, label: str, address: str) -> tuple[str, str]:
    """Gives the ticket and the device's secret."""
    secret = secrets.token_urlsafe(32)
    label = "".join(filter(str.isprintable, label[:_LONGEST_LABEL])) or "A Nextcloud client"
    ticket = Ticket(credentials.digest(secret).hex(), label, address[:64], now() + _LIFETIME)
    sealed = ring.envelopes.seal("login", b"", json.dumps(ticket, ensure_ascii=False).encode())
    return base64.urlsafe_b64encode(sealed).decode().rstrip("="), secret


async def waiting(store: Store, text: str) -> Ticket:
    return await store.catalogue.read(lambda db: _unused(db, store.vault.ring, text))


async def approve(store: Store, caller: Caller, text: str) -> Ticket:
    caller.require_account_rights(to_change=True)

    def add(db: Connection) -> Ticket:
        caller.confirm(ring := store.vault.ring, db)
        factor_policy.require_for_new_token(db, store, caller.account.id)
        ticket = _unused(db, ring, text)
        db.execute(delete(device_logins).where(device_logins.c.expires_at <= now()))
        row = {"label": ticket.label, "expires_at": ticket.expires_at}
        poll_hash, approver_id = bytes.fromhex(ticket.poll_hash), caller.credential.id
        DEVICE_LOGINS.insert(db, ring, poll_hash=poll_hash, approver_id=approver_id, **row)
        return ticket

    return await store.catalogue.write(add)


async def collect(store: Store, secret: str) -> tuple[Account, Credential, str] | None:
    """Make the token, and give it this once. None unless the secret's ticket is approved."""
    this = device_logins.c.poll_hash == credentials.digest(secret.encode(errors="replace").decode())

    def approved(db: Connection) -> list[AnyRow]:
        live = device_logins.c.expires_at > now(), device_logins.c.approver_id.is_not(None)
        return DEVICE_LOGINS.rows(db, store.vault.ring, this, *live)

    def issue(db: Connection) -> tuple[Account, Credential, str] | None:
        ring = store.vault.ring
        for row in approved(db):
            DEVICE_LOGINS.reseal(db, ring, row, approver_id=None)
            try:
                approver, account = credentials.require_live(db, ring, row.approver_id)
            except UnauthenticatedError:
                return None
            return account, *credentials.issue(
                db,
                ring,
                account.id,
                "token",
                row.label,
                expires_at=approver.expiry_of_new_token(None),
                scope=Scope("write"),
                parent_id=approver.id if approver.kind == "token" else None,
            )
        return None

    return await store.catalogue.write(issue) if await store.catalogue.read(approved) else None


def _unused(db: Connection, ring: KeyRing, text: str) -> Ticket:
    try:
        sealed = base64.urlsafe_b64decode(text + "==")
        ticket = Ticket(*json.loads(ring.envelopes.open("login", b"", sealed)))
    except (EnvelopeError, ValueError):
        raise NotFoundError("This address is incomplete. Start again on the device.") from None
    if ticket.expires_at <= now():
        raise NotFoundError("This request is over 20 minutes old. Start again on the device.")
    this = device_logins.c.poll_hash == bytes.fromhex(ticket.poll_hash)
    if db.scalar(select(device_logins.c.poll_hash).where(this)):
        raise NotFoundError("This request has been approved already.")
    return ticket
