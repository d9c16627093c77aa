"""Single sign-on by OpenID Connect. A cookie carries the ticket from each step to the next."""

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field, StrictBool

from app.accounts import single_sign_on
from app.api import auth
from app.api.accounts.schemas import Code, Form, LinkToken, PasswordConfirmation, Session
from app.api.audit_trail import note
from app.api.auth import SignedIn
from app.api.clients import client_of, signed_in
from app.http.context import OpenStore, is_encrypted, store_of

router = APIRouter(prefix="/api/v1")

_COOKIE = "strongroom_sso"
_FROM_THIS_SITE = [Depends(auth.refuse_other_sites)]


class SsoStart(Form):
    invitation: LinkToken | None = Field(
        default=None, description="Connect this invitation's account, and sign in to it."
    )
    afresh: StrictBool = Field(
        default=False, description="Ask the provider to have its user sign in again."
    )


class SsoRedirect(BaseModel):
    url: str = Field(description="Send the browser there. It comes back to /sso.")


class SsoReturn(Form):
    state: str = Field(max_length=256)
    code: str = Field(max_length=8192, repr=False)


class SsoOutcome(BaseModel):
    name: str
    is_connecting: bool = Field(description="If so, it is done. Otherwise ask for the session.")


class SsoSignIn(Form):
    code: Code | None = Field(default=None, description="If the account has TOTP.")


@router.post("/sso/start", dependencies=_FROM_THIS_SITE)
async def start_sso(
    form: SsoStart, store: OpenStore, request: Request, response: Response
) -> SsoRedirect:
    url, ticket = await single_sign_on.begin(store, form.invitation, afresh=form.afresh)
    _set_ticket(request, response, ticket)
    return SsoRedirect(url=url)


@router.post("/sso/return", dependencies=_FROM_THIS_SITE)
async def return_from_sso(
    form: SsoReturn, store: OpenStore, request: Request, response: Response
) -> SsoOutcome:
    """Check the provider's answer, and set the account's teams from its groups."""
    ticket = request.cookies.get(_COOKIE, "")
    returned = await single_sign_on.come_back(store, ticket, form.state, form.code)
    note(account=returned.account.name, detail=", ".join(returned.changes))
    _set_ticket(request, response, returned.ticket)
    return SsoOutcome(name=returned.account.name, is_connecting=returned.ticket is None)


@router.post("/session/sso", status_code=201, dependencies=_FROM_THIS_SITE)
async def sign_in_by_sso(
    form: SsoSignIn, store: OpenStore, request: Request, response: Response
) -> Session:
    """Trade the provider's word, and a code if the account has TOTP, for a session cookie."""
    note(detail="single sign-on")
    client, ticket = client_of(request), request.cookies.get(_COOKIE, "")
    earlier = await auth.any_session(request)
    made = await single_sign_on.sign_in(store, client, ticket, form.code, earlier)
    _set_ticket(request, response, None)
    return signed_in(request, response, client, *made)


@router.post("/account/sso")
async def connect_sso(
    form: PasswordConfirmation,
    caller: SignedIn,
    store: OpenStore,
    request: Request,
    response: Response,
) -> SsoRedirect:
    """Begin to connect the account to whoever then signs in at the provider in this browser."""
    client = client_of(request)
    url, ticket = await single_sign_on.begin_connecting(store, caller, client, form.password)
    _set_ticket(request, response, ticket)
    return SsoRedirect(url=url)


@router.post("/account/sso/disconnect", status_code=204)
async def disconnect_sso(
    form: PasswordConfirmation, caller: SignedIn, store: OpenStore, request: Request
) -> None:
    await single_sign_on.disconnect(store, caller, client_of(request), form.password)


def _set_ticket(request: Request, response: Response, ticket: str | None) -> None:
    response.set_cookie(
        _COOKIE,
        ticket or "",
        max_age=single_sign_on.TICKET_SECONDS if ticket else 0,
        path=f"{store_of(request).settings.base_path}/api/v1",
        secure=is_encrypted(request),
        httponly=True,
        samesite="lax",
    )
