"""What the holder of an invitation or a password-reset link does, and asking for such a link."""

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from app.accounts import password_links, records
from app.api import auth
from app.api.accounts.schemas import AccountName, Form, LinkToken, NewPassword
from app.api.audit_trail import note
from app.api.clients import client_of, signed_in
from app.http.context import OpenStore

router = APIRouter(prefix="/api/v1/password-links", dependencies=[Depends(auth.refuse_other_sites)])


class PasswordLinkRequest(Form):
    name: AccountName = Field(description="The account's name, or its mail address.")


class PasswordLinkCheck(Form):
    token: LinkToken


class PasswordLinkUse(PasswordLinkCheck):
    password: NewPassword = Field(repr=False)


class PasswordLinkInfo(BaseModel):
    name: str
    is_invitation: bool


class PasswordSet(BaseModel):
    name: str
    csrf_token: str | None = Field(
        description="Null if no session began, since the account has a second factor."
    )


@router.post("", status_code=204)
async def request_link(form: PasswordLinkRequest, store: OpenStore, request: Request) -> None:
    """Mail a password-reset link, if there is such an account and it has an address."""
    note(typed_name=records.canonical_name(form.name))
    await password_links.request(store, client_of(request), form.name)


@router.post("/check")
async def check_link(form: PasswordLinkCheck, store: OpenStore) -> PasswordLinkInfo:
    """Tell whose link this is, without using it up."""
    holder = await password_links.holder(store, form.token)
    return PasswordLinkInfo(name=holder.account.name, is_invitation=holder.is_invitation)


@router.post("/use")
async def use_link(
    form: PasswordLinkUse, store: OpenStore, request: Request, response: Response
) -> PasswordSet:
    """Set the account's password, and end its sessions, its tokens and the link."""
    client = client_of(request)
    account, secret = await password_links.use(store, client, form.token, form.password)
    note(account=account.name)
    session = None if secret is None else signed_in(request, response, client, account, secret)
    return PasswordSet(name=account.name, csrf_token=session.csrf_token if session else None)
