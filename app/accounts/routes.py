"""Set-up, signing in and out, and API tokens."""

from fastapi import APIRouter, Depends, Request, Response

from app.accounts import auth, credentials, login, passwords, records, setup
from app.accounts.auth import SignedIn
from app.accounts.records import Account
from app.accounts.schemas import (
    AccountInfo,
    IssuedToken,
    NewToken,
    Session,
    SetUp,
    SignIn,
    TokenInfo,
    TokenList,
)
from app.http.context import OpenStore, store_of
from app.http.ids import parse_id
from app.storage import spaces

router = APIRouter(prefix="/api/v1", tags=["accounts"])


@router.post("/setup", status_code=201, dependencies=[Depends(auth.refuse_other_sites)])
async def set_up(form: SetUp, store: OpenStore, request: Request, response: Response) -> Session:
    """Make the first account, an administrator, and sign it in."""
    await store.catalogue.read(lambda db: setup.check(db, form.token))
    name = records.check_name(form.name)
    hashed = await passwords.hash_new_on_thread(form.password)
    account = await store.catalogue.write(
        lambda db: setup.create_first_account(db, form.token, name, hashed)
    )
    return await _begin_session(account, request, response)


@router.post("/session", status_code=201, dependencies=[Depends(auth.refuse_other_sites)])
async def sign_in(form: SignIn, store: OpenStore, request: Request, response: Response) -> Session:
    """Trade a name and password for a session cookie."""
    address = request.client.host if request.client else ""
    account = await login.check_password(store, form.name, form.password, address)
    return await _begin_session(account, request, response)


@router.delete("/session", status_code=204)
async def sign_out(
    caller: SignedIn, store: OpenStore, request: Request, response: Response
) -> None:
    await store.catalogue.write(
        lambda db: credentials.revoke(db, caller.account.id, "session", caller.credential_id)
    )
    auth.set_cookie(request, response, None)


@router.get("/account")
async def get_account(caller: SignedIn, store: OpenStore) -> AccountInfo:
    account = caller.account
    used, quota = await store.catalogue.read(lambda db: spaces.usage(db, account.home_id))
    return AccountInfo(name=account.name, is_admin=account.is_admin, used=used, quota=quota)


@router.get("/tokens")
async def list_tokens(caller: SignedIn, store: OpenStore) -> TokenList:
    tokens = await store.catalogue.read(lambda db: credentials.tokens(db, caller.account.id))
    return TokenList(items=[TokenInfo.of(token) for token in tokens])


@router.post("/tokens", status_code=201)
async def create_token(
    caller: SignedIn, store: OpenStore, form: NewToken | None = None
) -> IssuedToken:
    label = form.label if form else ""
    made, secret = await store.catalogue.write(
        lambda db: credentials.issue(db, caller.account.id, "token", label)
    )
    return IssuedToken.of(made, token=secret)


@router.delete("/tokens/{token_id}", status_code=204)
async def revoke_token(token_id: str, caller: SignedIn, store: OpenStore) -> None:
    chosen = parse_id(token_id, "token")
    await store.catalogue.write(
        lambda db: credentials.revoke(db, caller.account.id, "token", chosen)
    )


async def _begin_session(account: Account, request: Request, response: Response) -> Session:
    _, secret = await store_of(request).catalogue.write(
        lambda db: credentials.issue(db, account.id, "session")
    )
    auth.set_cookie(request, response, secret)
    return Session(name=account.name, csrf_token=auth.csrf_token(secret))
