"""What people do to their own accounts: sessions, the password, TOTP and ending all access."""

from typing import NamedTuple

from sqlalchemy import Connection

from app.accounts import (
    credentials,
    factor_policy,
    login,
    mail,
    passwords,
    records,
    revocation,
    second_factor,
    session_origins,
)
from app.accounts.callers import Caller
from app.accounts.credentials import Credential
from app.accounts.known_clients import Client
from app.accounts.revocation import RevokedCounts
from app.db import spaces
from app.store.store import Store


class AccountStatus(NamedTuple):
    used: int | None
    quota: int | None
    totp: bool
    recovery_codes_left: int
    email: str | None
    has_password: bool
    sso: bool
    sso_name: str | None
    sends_mail: bool
    requires_second_factor: bool


class TotpEnrolment(NamedTuple):
    secret: str
    uri: str
    qr: str


async def status(store: Store, caller: Caller) -> AccountStatus:
    """The home's usage is withheld from a token that may not read the whole home."""
    account, scope = caller.account, caller.credential.scope
    reads_home = scope.rights != "add" and scope.folder_id in (None, account.home_id)

    def read(db: Connection) -> AccountStatus:
        caller.confirm(store.vault.ring, db)
        used, quota = spaces.usage(db, account.home_id) if reads_home else (None, None)
        codes_left = second_factor.recovery_codes_left(db, account.id)
        settings, email = store.settings, records.email_of(db, store.vault.ring, account.id)
        return AccountStatus(
            used=used,
            quota=quota,
            totp=second_factor.is_on(db, account.id),
            recovery_codes_left=codes_left,
            email=None if caller.is_for_files_only else email,
            has_password=records.has_password(db, account.id),
            sso=records.has_identity(db, account.id),
            sso_name=settings.oidc_name if settings.oidc_issuer else None,
            sends_mail=mail.is_set_up(settings),
            requires_second_factor=settings.require_second_factor,
        )

    return await store.catalogue.read(read)


async def sessions(store: Store, caller: Caller) -> list[tuple[Credential, str | None]]:
    """Each with the address from which it signed in."""

    def read(db: Connection) -> list[tuple[Credential, str | None]]:
        return [
            (each, session_origins.of(db, store.vault.ring, each.id).address)
            for each in credentials.live(db, caller.account.id, "session")
            if factor_policy.standing_of(db, store, caller.account.id, each.id) != "ended"
        ]

    return await store.catalogue.read(read)


async def end_session(store: Store, caller: Caller, session_id: bytes) -> None:
    def end(db: Connection) -> None:
        credentials.revoke(db, store.vault.ring, caller.account.id, "session", session_id)

    await caller.change(store, end)


async def change_password(
    store: Store,
    caller: Caller,
    client: Client,
    current: str | None,
    new: str,
    *,
    keep_tokens: bool,
) -> None:
    hashed = await passwords.hash_new_on_thread(new)

    def change(db: Connection) -> None:
        ring, account_id = store.vault.ring, caller.account.id
        records.set_password(db, ring, account_id, hashed)
        credentials.end_all(
            db, ring, account_id, keep_tokens=keep_tokens, sparing=caller.session_id
        )

    await login.with_password(store, caller, client, current, change)


async def set_email(
    store: Store, caller: Caller, client: Client, password: str | None, email: str | None
) -> None:
    """It takes the password, since whoever reads that mailbox can set a new one."""

    def change(db: Connection) -> None:
        records.set_email(db, store.vault.ring, caller.account.id, email)

    await login.with_password(store, caller, client, password, change)


async def revoke_access(
    store: Store,
    caller: Caller,
    client: Client,
    password: str | None,
    new: str | None,
    *,
    links: bool,
) -> RevokedCounts:
    """With `new`, the password changes in the same transaction."""
    hashed = None if new is None else await passwords.hash_new_on_thread(new)

    def revoke(db: Connection) -> RevokedCounts:
        ring, account = store.vault.ring, caller.account
        if hashed is not None:
            records.set_password(db, ring, account.id, hashed)
        marks = client.marks(ring, account.name)
        return revocation.revoke_all(
            db, ring, account.id, links=links, session_id=caller.session_id, client_marks=marks
        )

    revoked = await login.with_password(store, caller, client, password, revoke)
    store.garbage_waiting.set()
    return revoked


async def begin_totp(
    store: Store, caller: Caller, client: Client, password: str | None
) -> TotpEnrolment:
    def begin(db: Connection) -> str:
        return second_factor.begin(db, store.vault.ring, caller.account.id)

    secret = await login.with_password(store, caller, client, password, begin)
    uri, qr = await store.on_thread(second_factor.provisioning, secret, caller.account.name)
    return TotpEnrolment(secret, uri, qr)


async def confirm_totp(store: Store, caller: Caller, client: Client, code: str) -> list[str]:
    """Turn TOTP on, and give the recovery codes."""
    account = caller.account
    await store.catalogue.read(lambda db: second_factor.require_begun(db, account.id))
    attempt = await login.begin_attempt(store, client, account.name)

    def confirm(db: Connection) -> list[str]:
        attempt.withdraw(db)
        session_origins.note_proof(db, store.vault.ring, caller.session_id, "code")
        return second_factor.confirm(db, store.vault.ring, account.id, code)

    return await caller.change(store, confirm, must_store=False)


async def disable_totp(store: Store, caller: Caller, client: Client, password: str | None) -> None:
    def disable(db: Connection) -> None:
        second_factor.turn_off(db, store.vault.ring, caller.account.id)

    await login.with_password(store, caller, client, password, disable)


async def replace_recovery_codes(
    store: Store, caller: Caller, client: Client, password: str | None
) -> list[str]:
    def replace(db: Connection) -> list[str]:
        return second_factor.new_recovery_codes(db, store.vault.ring, caller.account.id)

    return await login.with_password(store, caller, client, password, replace, must_store=False)
