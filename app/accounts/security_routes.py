"""The caller's own password, TOTP and recovery codes."""

from fastapi import APIRouter, Request
from sqlalchemy import Connection

from app.accounts import attempts, credentials, login, passwords, records, second_factor
from app.accounts.auth import SignedIn
from app.accounts.schemas import (
    CodeConfirmation,
    PasswordChange,
    PasswordConfirmation,
    RecoveryCodes,
    TotpSecret,
)
from app.http.context import OpenStore

router = APIRouter(prefix="/api/v1/account", tags=["accounts"])


@router.put("/password", status_code=204)
async def change_password(form: PasswordChange, caller: SignedIn, request: Request) -> None:
    """Ends the account's other sessions. Its tokens stay."""
    hashed = await passwords.hash_new_on_thread(form.new_password)

    def change(db: Connection) -> None:
        records.change(db, caller.account.id, password_hash=hashed)
        credentials.end_sessions(db, caller.account.id, sparing=caller.credential_id)

    await login.with_password(request, caller, form.current_password, change)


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
    attempt = await attempts.begin(request, login.subject(ring, account.name))

    def confirm(db: Connection) -> list[str]:
        credentials.require_live(db, caller.credential_id)
        attempt.withdraw(db)
        return second_factor.confirm(db, ring, account.id, form.code)

    return RecoveryCodes(recovery_codes=await store.catalogue.write(confirm))


@router.post("/totp/disable", status_code=204)
async def disable_totp(form: PasswordConfirmation, caller: SignedIn, request: Request) -> None:
    await login.with_password(
        request, caller, form.password, lambda db: second_factor.turn_off(db, caller.account.id)
    )


@router.post("/recovery-codes")
async def replace_recovery_codes(
    form: PasswordConfirmation, caller: SignedIn, store: OpenStore, request: Request
) -> RecoveryCodes:
    """The earlier codes stop working."""

    def replace(db: Connection) -> list[str]:
        return second_factor.new_recovery_codes(db, store.vault.ring, caller.account.id)

    codes = await login.with_password(request, caller, form.password, replace)
    return RecoveryCodes(recovery_codes=codes)
