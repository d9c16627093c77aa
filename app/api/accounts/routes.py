"""Set-up, signing in and out, sessions and API tokens."""

from fastapi import APIRouter, Depends, Request, Response

from app.accounts import login, records, self_service, setup, tokens
from app.api import auth
from app.api.accounts import passkey_routes, password_link_routes, sso_routes
from app.api.accounts.schemas import (
    AccountInfo,
    IssuedToken,
    NewToken,
    Session,
    SessionInfo,
    SessionList,
    SetUp,
    SignIn,
    TokenInfo,
    TokenList,
)
from app.api.audit_trail import note
from app.api.auth import Authenticated, Enrolling, SignedIn
from app.api.clients import client_of, signed_in
from app.http.context import OpenStore
from app.http.ids import parse_id
from app.runtime.errors import StrongroomError

_own = APIRouter(prefix="/api/v1")


@_own.post("/setup", status_code=201, dependencies=[Depends(auth.refuse_other_sites)])
async def set_up(form: SetUp, store: OpenStore, request: Request, response: Response) -> Session:
    """Make the first account, an administrator, and sign it in."""
    client = client_of(request)
    made = await setup.create_first_account(store, client, form.token, form.name, form.password)
    return signed_in(request, response, client, *made)


@_own.post("/session", status_code=201, dependencies=[Depends(auth.refuse_other_sites)])
async def sign_in(form: SignIn, store: OpenStore, request: Request, response: Response) -> Session:
    """Trade a name and password, and a code if the account has TOTP, for a session cookie."""
    note(typed_name=records.canonical_name(form.name))
    client = client_of(request)
    try:
        account, secret = await login.sign_in(store, client, form.name, form.password, form.code)
    except StrongroomError as refusal:
        note(detail=refusal.code)
        raise
    return signed_in(request, response, client, account, secret)


@_own.delete("/session", status_code=204)
async def sign_out(
    caller: Enrolling, store: OpenStore, request: Request, response: Response
) -> None:
    await self_service.end_session(store, caller, caller.credential.id)
    auth.set_cookie(request, response, None)


@_own.get("/account")
async def get_account(caller: Authenticated, store: OpenStore) -> AccountInfo:
    account, status = caller.account, await self_service.status(store, caller)
    return AccountInfo(
        id=account.id.hex(), name=account.name, is_admin=account.is_admin, **status._asdict()
    )


@_own.get("/sessions")
async def list_sessions(caller: SignedIn, store: OpenStore) -> SessionList:
    live = await self_service.sessions(store, caller)
    own_id = caller.credential.id
    return SessionList(items=[SessionInfo.of(each, own_id, address=at) for each, at in live])


@_own.delete("/sessions/{session_id}", status_code=204)
async def end_session(session_id: str, caller: SignedIn, store: OpenStore) -> None:
    chosen = parse_id(session_id, "session")
    note(detail=f"session {session_id}")
    await self_service.end_session(store, caller, chosen)


@_own.get("/tokens")
async def list_tokens(caller: Authenticated, store: OpenStore) -> TokenList:
    """An `add` or `write` token, or one limited to a space or a folder, lists only itself."""
    found = await tokens.visible_to(store, caller)
    return TokenList(items=[TokenInfo.of_token(each, caller.credential.id) for each in found])


@_own.post("/tokens", status_code=201)
async def create_token(
    caller: SignedIn, store: OpenStore, form: NewToken | None = None
) -> IssuedToken:
    """A token that is made with another ends with that one, by expiry or by revocation."""
    made, secret = await tokens.create(store, caller, (form or NewToken()).as_request())
    note(detail=made.summary())
    return IssuedToken.of_token(made, caller.credential.id, token=secret)


async def _revoke_if_suspended(token_id: str, store: OpenStore, request: Request) -> None:
    if (secret := auth.bearer_token(request)) is not None:
        await tokens.revoke_if_suspended(store, parse_id(token_id, "token"), secret)


@_own.delete("/tokens/{token_id}", status_code=204, dependencies=[Depends(_revoke_if_suspended)])
async def revoke_token(token_id: str, caller: Authenticated, store: OpenStore) -> None:
    """The tokens that it made end too, and so do theirs. Any token may revoke itself."""
    chosen = parse_id(token_id, "token")
    note(detail=f"token {token_id}")
    await tokens.revoke(store, caller, chosen)


# No prefix here: the logs know a route only by the path that its own router gave it.
router = APIRouter(tags=["accounts"])
for _part in (_own, password_link_routes.router, passkey_routes.router, sso_routes.router):
    router.include_router(_part)
