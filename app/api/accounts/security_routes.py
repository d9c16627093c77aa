"""The caller's own password, address, TOTP and recovery codes, and ending all its access."""

from fastapi import APIRouter, Request

from app.accounts import self_service
from app.api.accounts.schemas import (
    CodeConfirmation,
    EmailChange,
    OwnRevocation,
    PasswordChange,
    PasswordConfirmation,
    RecoveryCodes,
    Revoked,
    TotpSecret,
)
from app.api.audit_trail import note
from app.api.auth import Enrolling, SignedIn
from app.api.clients import client_of
from app.http.context import OpenStore

router = APIRouter(prefix="/api/v1/account", tags=["accounts"])


@router.put("/password", status_code=204)
async def change_password(
    form: PasswordChange, caller: SignedIn, store: OpenStore, request: Request
) -> None:
    """Ends the account's other sessions and, unless `keep_tokens` is set, all its tokens."""
    note(detail="tokens kept" if form.keep_tokens else None)
    current, new = form.current_password, form.new_password
    await self_service.change_password(
        store, caller, client_of(request), current, new, keep_tokens=form.keep_tokens
    )


@router.put("/email", status_code=204)
async def change_email(
    form: EmailChange, caller: SignedIn, store: OpenStore, request: Request
) -> None:
    note(detail=form.email or "none")
    await self_service.set_email(store, caller, client_of(request), form.password, form.email)


@router.post("/revoke-access")
async def revoke_own_access(
    form: OwnRevocation, caller: SignedIn, store: OpenStore, request: Request
) -> Revoked:
    """Ends the account's other sessions, its tokens and, if asked, every link that it owns."""
    revoked = await self_service.revoke_access(
        store, caller, client_of(request), form.password, form.new_password, links=form.links
    )
    note(detail=f"{revoked}{', new password' if form.new_password else ''}")
    return Revoked(**revoked._asdict())


@router.post("/totp")
async def begin_totp(
    form: PasswordConfirmation, caller: Enrolling, store: OpenStore, request: Request
) -> TotpSecret:
    """Draw a secret for an authenticator app. Signing in needs no code until it is confirmed."""
    enrolment = await self_service.begin_totp(store, caller, client_of(request), form.password)
    return TotpSecret(**enrolment._asdict())


@router.post("/totp/confirm")
async def confirm_totp(
    form: CodeConfirmation, caller: Enrolling, store: OpenStore, request: Request
) -> RecoveryCodes:
    """Turn TOTP on, with a code from the app."""
    codes = await self_service.confirm_totp(store, caller, client_of(request), form.code)
    return RecoveryCodes(recovery_codes=codes)


@router.post("/totp/disable", status_code=204)
async def disable_totp(
    form: PasswordConfirmation, caller: SignedIn, store: OpenStore, request: Request
) -> None:
    await self_service.disable_totp(store, caller, client_of(request), form.password)


@router.post("/recovery-codes")
async def replace_recovery_codes(
    form: PasswordConfirmation, caller: SignedIn, store: OpenStore, request: Request
) -> RecoveryCodes:
    """The earlier codes stop working."""
    codes = await self_service.replace_recovery_codes(
        store, caller, client_of(request), form.password
    )
    return RecoveryCodes(recovery_codes=codes)
