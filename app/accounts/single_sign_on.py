"""Single sign-on by OpenID Connect, in three steps: to the provider, back from it, and a session.

The browser carries each step's outcome to the next in a sealed *ticket*, so any worker can go on.
"""

import base64
import hmac
import json
from typing import Any, NamedTuple

from sqlalchemy import Connection

from app.access import revocations
from app.accounts import credentials, identities, login, oidc_provider, password_links, records
from app.accounts.callers import Caller
from app.accounts.known_clients import Client
from app.accounts.records import Account
from app.db.access_rows import IDENTITIES, AnyRow
from app.runtime.clock import SECOND, now
from app.runtime.errors import ConflictError, NotFoundError, SingleSignOnError, StrongroomError
from app.store.store import Store
from app.vault.envelope import EnvelopeError

TICKET_SECONDS = 15 * 60
_STALE = "This sign-in is over, or was begun in another tab or at another address. Start again."


class _Asked(NamedTuple):
    state: str
    nonce: str
    code_verifier: str
    invitation: str | None
    connecting_id: str | None
    """The session or token whose account is to be connected."""


class _Vouched(NamedTuple):
    subject_hash: str
    vouched_at: int
    proved_at: int


class Returned(NamedTuple):
    account: Account
    ticket: str | None
    """None if an account was only connected, since it has a session."""
    changes: list[str]


async def begin(store: Store, invitation: str | None, *, afresh: bool) -> tuple[str, str]:
    """Gives the provider's address to go to, and the ticket."""
    if invitation is not None:
        await store.catalogue.read(lambda db: _invited(db, store, invitation))
    return await _begin(store, invitation, None, afresh=afresh)


async def begin_connecting(
    store: Store, caller: Caller, client: Client, password: str | None
) -> tuple[str, str]:
    await login.with_password(store, caller, client, password, lambda _: None)
    return await _begin(store, None, caller.credential.id.hex(), afresh=False)


async def disconnect(store: Store, caller: Caller, client: Client, password: str | None) -> None:
    def unbind(db: Connection) -> None:
        if not records.has_password(db, caller.account.id):
            raise ConflictError("Set a password first, or you couldn't sign in any more.")
        records.set_identity(db, store.vault.ring, caller.account.id, None)

    await login.with_password(store, caller, client, password, unbind)


async def come_back(store: Store, ticket: str, state: str, code: str) -> Returned:
    asked = _Asked(*_open(store, b"sso asked", ticket))
    if not hmac.compare_digest(asked.state.encode(), state.encode()):
        raise SingleSignOnError(_STALE)
    claims = await oidc_provider.claims(store.settings, code, asked.nonce, asked.code_verifier)

    def settle(db: Connection) -> tuple[Account, list[str]]:
        ring, changes = store.vault.ring, []
        if identities.row_of(db, ring, identities.subject_hash(ring, claims)) is None:
            changes.append("connected")
        if asked.connecting_id is not None:
            account = credentials.require_live(db, ring, bytes.fromhex(asked.connecting_id))[1]
            identities.bind(db, ring, account, claims)
        elif asked.invitation is not None:
            identities.bind(db, ring, account := _invited(db, store, asked.invitation), claims)
            records.end_password_links(db, ring, account.id)
        else:
            account = identities.account_of(db, ring, store.settings, claims)
        return account, changes + identities.follow_groups(
            db, ring, store.settings, account, claims
        )

    account, changes = await revocations.commit(store, settle, must_store=False)
    store.garbage_waiting.set()
    if asked.connecting_id is not None:
        return Returned(account, None, changes)
    proved_at = min(int((claims.get("auth_time") or 0) * SECOND) or now(), now())
    vouched = _Vouched(identities.subject_hash(store.vault.ring, claims).hex(), now(), proved_at)
    return Returned(account, _seal(store, b"sso vouched", vouched), changes)


async def sign_in(
    store: Store, client: Client, ticket: str, code: str | None, earlier: Caller | None
) -> tuple[Account, str]:
    """Gives the account and its new session's secret. That replaces the browser's `earlier` one."""
    vouched = _Vouched(*_open(store, b"sso vouched", ticket))

    def find(db: Connection) -> tuple[AnyRow, Account]:
        row = identities.row_of(db, store.vault.ring, bytes.fromhex(vouched.subject_hash))
        if row is None or vouched.vouched_at <= (row.last_used_at or 0):
            raise SingleSignOnError(_STALE)
        if (account := records.enabled(db, store.vault.ring, row.account_id)) is None:
            raise login.disabled()
        return row, account

    # Only a code can be guessed, so strangers' wrong passwords don't hold up anything else.
    name = (await store.catalogue.read(find))[1].name
    attempt = await login.begin_attempt(store, client, name) if code else None

    def admit(db: Connection) -> tuple[Account, str] | StrongroomError:
        (row, account), ring = find(db), store.vault.ring
        proof = login.second_step(db, store, account, "provider", code)
        if isinstance(proof, StrongroomError):
            return proof
        if attempt is not None:
            attempt.forgive(db)
        IDENTITIES.reseal(db, ring, row, last_used_at=vouched.vouched_at)
        if earlier is not None:
            credentials.end_session(db, ring, earlier.session_id)
        return account, login.begin_session(db, ring, client, account, proof, vouched.proved_at)

    outcome = await revocations.commit(store, admit, must_store=False)
    if isinstance(outcome, StrongroomError):
        raise outcome
    return outcome


async def _begin(
    store: Store, invitation: str | None, connecting_id: str | None, *, afresh: bool
) -> tuple[str, str]:
    _require_set_up(store)
    made = await oidc_provider.authorize(store.settings, afresh=afresh)
    asked = _Asked(made.state, made.nonce, made.code_verifier, invitation, connecting_id)
    return made.url, _seal(store, b"sso asked", asked)


def _require_set_up(store: Store) -> None:
    if store.settings.oidc_issuer is None:
        raise NotFoundError("This server has no single sign-on.")


def _invited(db: Connection, store: Store, secret: str) -> Account:
    holder = password_links.require(db, store.vault.ring, secret)
    if not holder.is_invitation:
        raise SingleSignOnError("This link is no invitation, and can only set a password.")
    return holder.account


def _seal(store: Store, step: bytes, fields: tuple[Any, ...]) -> str:
    text = json.dumps([now() + TICKET_SECONDS * SECOND, *fields])
    sealed = store.vault.ring.envelopes.seal("login", step, text.encode())
    return base64.urlsafe_b64encode(sealed).decode().rstrip("=")


def _open(store: Store, step: bytes, ticket: str) -> list[Any]:
    _require_set_up(store)
    try:
        sealed = base64.urlsafe_b64decode(ticket + "==")
        expires_at, *fields = json.loads(store.vault.ring.envelopes.open("login", step, sealed))
    except (EnvelopeError, ValueError):
        raise SingleSignOnError(_STALE) from None
    if expires_at <= now():
        raise SingleSignOnError(_STALE)
    return list(fields)
