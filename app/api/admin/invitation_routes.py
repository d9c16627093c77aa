"""Administrators make and withdraw invitations and password-reset links."""

from datetime import datetime

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, StrictBool

from app.accounts import password_links
from app.accounts.callers import Caller
from app.accounts.password_links import Delivery, Link
from app.api.accounts.schemas import AccountName, Email, Form, Quota
from app.api.audit_trail import note
from app.api.auth import Administrator
from app.http.context import OpenStore, root_url, store_of
from app.runtime.clock import as_datetime

router = APIRouter(prefix="/api/v1")


class NewPasswordLink(Form):
    mail: StrictBool = Field(
        default=True, description="Mail it, if mail is set up and the account has an address."
    )


class NewInvitation(NewPasswordLink):
    name: AccountName
    email: Email = None
    is_admin: StrictBool = False
    quota: Quota | None = None


class PasswordLink(BaseModel):
    name: str
    url: str = Field(description="Shown this once.")
    is_invitation: bool
    expires_at: datetime
    mailed_to: str | None
    mail_error: str | None = Field(description="Why mailing it failed. The link works even so.")


@router.post("/invitations", status_code=201)
async def invite(
    form: NewInvitation, caller: Administrator, store: OpenStore, request: Request
) -> PasswordLink:
    """Add an account that has no password, and make the link with which its owner chooses one."""
    note(detail=form.summary())
    link = await password_links.invite(
        store, caller, form.name, form.email, is_admin=form.is_admin, quota=form.quota
    )
    return await _hand_out(request, caller, link, form)


@router.post("/accounts/{name}/password-link", status_code=201)
async def make_password_link(
    name: str,
    caller: Administrator,
    store: OpenStore,
    request: Request,
    form: NewPasswordLink | None = None,
) -> PasswordLink:
    """Make a password-reset link, or a new invitation. The account's earlier links end."""
    note(detail=name)
    link = await password_links.renew(store, caller, name)
    return await _hand_out(request, caller, link, form or NewPasswordLink())


@router.delete("/accounts/{name}/password-link", status_code=204)
async def revoke_password_link(name: str, caller: Administrator, store: OpenStore) -> None:
    note(detail=name)
    await password_links.revoke(store, caller, name)


async def _hand_out(
    request: Request, caller: Caller, link: Link, form: NewPasswordLink
) -> PasswordLink:
    store, sender = store_of(request), caller.account.name
    delivery = await password_links.deliver(store, link, sender) if form.mail else Delivery()
    return PasswordLink(
        name=link.account.name,
        url=link.url(root_url(request)),
        is_invitation=link.is_invitation,
        expires_at=as_datetime(link.expires_at),
        **delivery._asdict(),
    )
