"""Invitations and password-reset links. Either lets its holder choose an account's password, once.

An invitation is the link of an account that has no way to sign in yet.
"""

import secrets
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from app.access import revocations
from app.accounts import administration, attempts, factor_policy, login, mail, passwords, records
from app.accounts.callers import Caller
from app.accounts.credentials import digest
from app.accounts.known_clients import Client
from app.accounts.records import Account
from app.db.access_rows import PASSWORD_LINKS
from app.db.schema import accounts, password_links
from app.runtime.clock import SECOND, now
from app.runtime.errors import ConflictError, OtherServerError, PasswordLinkError
from app.runtime.name_folding import fold
from app.store.store import Store
from app.vault.keyring import KeyRing

_INVITATION_HOURS, _RESET_HOURS, _REQUESTED_HOURS = 7 * 24, 24, 1
_MOST_REQUESTED = 3
"""At one time, and so in an hour. Anyone may ask, and must not be able to flood a mailbox."""
_REQUEST_SCOPE = b"a password reset"


class Link(NamedTuple):
    account: Account
    email: str | None
    secret: str
    hours: int
    expires_at: int
    is_invitation: bool

    def url(self, root_url: str) -> str:
        """The secret is in the fragment, which reaches no log."""
        return f"{root_url}/password#{self.secret}"


class Holder(NamedTuple):
    account: Account
    is_invitation: bool


class Delivery(NamedTuple):
    mailed_to: str | None = None
    mail_error: str | None = None


async def invite(
    store: Store, caller: Caller, name: str, email: str | None, *, is_admin: bool, quota: int | None
) -> Link:
    def create(db: Connection) -> Link:
        return add_invited(db, store.vault.ring, name, email, is_admin=is_admin, quota=quota)

    return await caller.change(store, create, must_store=False)


async def renew(store: Store, caller: Caller, name: str) -> Link:
    return await caller.change(store, lambda db: replace(db, store.vault.ring, name))


async def revoke(store: Store, caller: Caller, name: str) -> None:
    await caller.change(store, lambda db: withdraw(db, store.vault.ring, name))


def add_invited(
    db: Connection,
    ring: KeyRing,
    name: str,
    email: str | None,
    *,
    is_admin: bool,
    quota: int | None,
) -> Link:
    account = records.create(db, ring, name, records.NO_PASSWORD, is_admin=is_admin, quota=quota)
    records.set_email(db, ring, account.id, email)
    return _issue(db, ring, account, is_requested=False)


def replace(db: Connection, ring: KeyRing, name: str) -> Link:
    """The account's earlier links end."""
    account = records.named(db, ring, name)
    if records.is_disabled(db, account.id):
        raise ConflictError("The account is disabled. Enable it first.")
    records.end_password_links(db, ring, account.id)
    return _issue(db, ring, account, is_requested=False)


def withdraw(db: Connection, ring: KeyRing, name: str) -> None:
    records.end_password_links(db, ring, records.named(db, ring, name).id)


def invited(db: Connection) -> list[tuple[str, int | None]]:
    """The accounts that have no way to sign in yet, each with the expiry of any live link."""
    live = password_links.c.account_id == accounts.c.id, password_links.c.expires_at > now()
    expiry = select(func.max(password_links.c.expires_at)).where(*live).scalar_subquery()
    query = select(accounts.c.name, expiry).where(~records.CAN_SIGN_IN).order_by(accounts.c.name)
    return [(name, expires_at) for name, expires_at in db.execute(query)]


async def deliver(store: Store, link: Link, sender: str) -> Delivery:
    """Mail the link if that can be done. A failure leaves it for the administrator to pass on."""
    if link.email is None or not mail.is_set_up(store.settings):
        return Delivery()
    why = f"{sender} has made a link with which you can choose a new password."
    if link.is_invitation:
        why = f"{sender} invites you to Strongroom, a place for your files."
    try:
        await _mail(store, link, why)
    except OtherServerError as error:
        return Delivery(mail_error=error.detail)
    return Delivery(mailed_to=link.email)


async def request(store: Store, client: Client, typed: str) -> None:
    """Mail a link to the account of this name or address. No reply tells whether there is one."""
    if not mail.is_set_up(store.settings):
        raise ConflictError("This server sends no mail. Ask an administrator for a link.")
    typed = records.canonical_name(typed)
    await attempts.begin(store, client, store.vault.ring.index(_REQUEST_SCOPE, fold(typed)))

    def find(db: Connection) -> list[bytes]:
        ring, query = store.vault.ring, select(*accounts.c["id", "name", "sealed_email"])
        name = records.stored_name(db, typed)
        named = [] if "@" in typed else [accounts.c.name == name]
        return [
            row.id
            for row in db.execute(query.where(*named))
            if (email := records.open_email(ring, row.id, row.sealed_email))
            and (row.name == name or typed == email.lower())
        ]

    async def answer() -> None:
        why = (
            "Someone has asked for a new password for your account. If that was not you, ignore "
            "this mail, and your password stays as it is."
        )
        if found := await store.read_long(find):
            for link in await store.catalogue.write(lambda db: _requested(db, store, found)):
                await _mail(store, link, why)

    mail.in_background(answer())


async def holder(store: Store, secret: str) -> Holder:
    return await store.catalogue.read(lambda db: require(db, store.vault.ring, secret))


async def use(
    store: Store, client: Client, secret: str, password: str
) -> tuple[Account, str | None]:
    """Gives the account and, unless it has a second factor to show, a new session's secret."""
    await holder(store, secret)  # Before hashing, so that a stranger can't cause that work.
    hashed = await passwords.hash_new_on_thread(password)

    def reset(db: Connection) -> tuple[Account, str | None]:
        account = require(db, ring := store.vault.ring, secret).account
        administration.reset_password(db, ring, account, hashed)
        if factor_policy.has_factor(db, account.id):
            return account, None
        return account, login.begin_session(db, ring, client, account)

    return await revocations.commit(store, reset, must_store=False)


def require(db: Connection, ring: KeyRing, secret: str) -> Holder:
    live = password_links.c.secret_hash == digest(secret), password_links.c.expires_at > now()
    for row in PASSWORD_LINKS.rows(db, ring, *live):
        if account := records.enabled(db, ring, row.account_id):
            return Holder(account, not records.can_sign_in(db, account.id))
    raise PasswordLinkError(
        "This link has been used, has expired or was withdrawn. Ask for a new one."
    )


def _requested(db: Connection, store: Store, account_ids: list[bytes]) -> list[Link]:
    """An account with no password gets none, since that would go round its provider."""
    links, ring = [], store.vault.ring
    waiting = select(func.count()).where(
        password_links.c.is_requested, password_links.c.expires_at > now()
    )
    for account_id in account_ids:
        count = db.execute(waiting.where(password_links.c.account_id == account_id)).scalar_one()
        account = records.enabled(db, ring, account_id)
        if account and records.has_password(db, account_id) and count < _MOST_REQUESTED:
            links.append(_issue(db, ring, account, is_requested=True))
    return links


def _issue(db: Connection, ring: KeyRing, account: Account, *, is_requested: bool) -> Link:
    is_invitation = not records.can_sign_in(db, account.id)
    hours = _INVITATION_HOURS if is_invitation else _RESET_HOURS
    hours = _REQUESTED_HOURS if is_requested else hours
    secret, expires_at = secrets.token_hex(26), now() + hours * 3600 * SECOND
    db.execute(delete(password_links).where(password_links.c.expires_at <= now()))
    row = {"account_id": account.id, "is_requested": is_requested, "expires_at": expires_at}
    PASSWORD_LINKS.insert(db, ring, secret_hash=digest(secret), **row)
    email = records.email_of(db, ring, account.id)
    return Link(account, email, secret, hours, expires_at, is_invitation)


async def _mail(store: Store, link: Link, why: str) -> None:
    if link.email is None:
        return
    subject = "Your invitation to Strongroom" if link.is_invitation else "Your Strongroom password"
    life = {1: "an hour", 24: "a day"}.get(link.hours, f"{link.hours // 24} days")
    text = (
        f"{why}\n\nYour account's name is {link.account.name}. Choose its password here:\n\n"
        f"{link.url(store.settings.public_url or '')}\n\nThe link works once, within {life}.\n"
    )
    await mail.send(store.settings, link.email, subject, text)
