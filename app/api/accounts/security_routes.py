"""The caller's own password, TOTP and recovery codes, and the way to end all its access."""

from fastapi import APIRouter, Request
from sqlalchemy import Connection

from app.accounts import credentials, login, passwords, records, revocation, second_factor
from app.accounts.known_clients import Client
from app.api.accounts.schemas import (
    CodeConfirmation,
    OwnRevocation,
    PasswordChange,
    PasswordConfirmation,
    RecoveryCodes,
    Revoked,
    TotpSecret,
)
from app.api.audit_trail import note
from app.api.auth import SignedIn
from app.http.context import OpenStore

router = APIRouter(prefix="/api/v1/account", tags=["accounts"])


@router.put("/password", status_code=204)
async def change_password(
    form: PasswordChange, caller: SignedIn, store: OpenStore, request: Request
) -> None:
    """Ends the account's other sessions and, unless `keep_tokens` is set, all its tokens."""
    note(detail="tokens kept" if form.keep_tokens else None)
    hashed = await passwords.hash_new_on_thread(form.new_password)

    def change(db: Connection) -> None:
        ring, account_id = store.vault.ring, caller.account.id
        records.set_password(db, ring, account_id, hashed)
        credentials.end_all(
            db, ring, account_id, keep_tokens=form.keep_tokens, sparing=caller.session_id
        )

    await login.with_password(request, caller, form.current_password, change)


@router.post("/revoke-access")
async def revoke_own_access(
    form: OwnRevocation, caller: SignedIn, store: OpenStore, request: Request
) -> Revoked:
    """For a lost device: ends every other session, every token and, if asked, every link."""
    new, account = form.new_password, caller.account
    hashed = None if new is None else await passwords.hash_new_on_thread(new)

    def revoke(db: Connection) -> Revoked:
        ring = store.vault.ring
        if hashed is not None:
            records.set_password(db, ring, account.id, hashed)
        return revocation.revoke_all(
            db,
            ring,
            account.id,
            links=form.links,
            session_id=caller.session_id,
            client_marks=Client.of(request).marks(ring, account.name),
        )

    revoked = await login.with_password(request, caller, form.password, revoke)
    note(detail=f"{revoked}{', new password' if new else ''}")
    store.garbage_waiting.set()
    return revoked


@router.post("/totp")
async def begin_totp(
    form: PasswordConfirmation, caller: SignedIn, store: OpenStore, request: Request
) -> TotpSecret:
    """Draw a secret for an authenticator app. Signing in needs no code until it is confirmed."""
    ring, account = store.vault.ring, caller.account
    secret = await login.with_password(
        request, caller, form.password, lambda db: second_factor.begin(db, ring, account.id)
    )
    uri, qr = await store.on_thread(second_factor.for_an_app, secret, account.name)
    return TotpSecret(secret=secret, uri=uri, qr=qr)


@router.post("/totp/confirm")
async def confirm_totp(
    form: CodeConfirmation, caller: SignedIn, store: OpenStore, request: Request
) -> RecoveryCodes:
    """Turn TOTP on, with a code from the app."""
    ring, account = store.vault.ring, caller.account
    await store.catalogue.read(lambda db: second_factor.require_begun(db, account.id))
    attempt = await login.begin_attempt(request, account.name)

    def confirm(db: Connection) -> list[str]:
        attempt.withdraw(db)
        return second_factor.confirm(db, ring, account.id, form.code)

    return RecoveryCodes(recovery_codes=await caller.change(store, confirm, must_store=False))


@router.post("/totp/disable", status_code=204)
async def disable_totp(
    form: PasswordConfirmation, caller: SignedIn, store: OpenStore, request: Request
) -> None:
    await login.with_password(
        request,
        caller,
        form.password,
        lambda db: second_factor.turn_off(db, store.vault.ring, caller.account.id),
    )


@router.post("/recovery-codes")
async def replace_recovery_codes(
    form: PasswordConfirmation, caller: SignedIn, store: OpenStore, request: Request
) -> RecoveryCodes:
    """The earlier codes stop working."""

    def replace(db: Connection) -> list[str]:
        return second_factor.new_recovery_codes(db, store.vault.ring, caller.account.id)

    codes = await login.with_password(request, caller, form.password, replace, must_store=False)
    return RecoveryCodes(recovery_codes=codes)
