"""Set-up, signing in and out, sessions and API tokens."""

from fastapi import APIRouter, Depends, Request, Response
from sqlalchemy import Connection

from app.accounts import auth, credentials, login, passwords, records, second_factor, setup
from app.accounts.auth import SignedIn
from app.accounts.records import Account
from app.accounts.schemas import (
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
from app.audit.events import note
from app.errors import StrongroomError
from app.http.context import OpenStore
from app.http.ids import parse_id
from app.storage import spaces
from app.storage.schema import as_moment

router = APIRouter(prefix="/api/v1", tags=["accounts"])


@router.post("/setup", status_code=201, dependencies=[Depends(auth.refuse_other_sites)])
async def set_up(form: SetUp, store: OpenStore, request: Request, response: Response) -> Session:
    """Make the first account, an administrator, and sign it in."""
    await store.catalogue.read(lambda db: setup.check(db, form.token))
    name = records.check_name(form.name)
    hashed = await passwords.hash_new_on_thread(form.password)

    def create(db: Connection) -> tuple[Account, str]:
        account = setup.create_first_account(db, form.token, name, hashed)
        return account, login.begin_session(db, request, account)

    return _signed_in(request, response, *await store.catalogue.write(create))


@router.post("/session", status_code=201, dependencies=[Depends(auth.refuse_other_sites)])
async def sign_in(form: SignIn, request: Request, response: Response) -> Session:
    """Trade a name and password, and a code if the account has TOTP, for a session cookie."""
    note(typed_name=records.canonical_name(form.name))
    try:
        account, secret = await login.sign_in(request, form.name, form.password, form.code)
    except StrongroomError as refusal:
        note(detail=refusal.code)
        raise
    return _signed_in(request, response, account, secret)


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

    def look(db: Connection) -> AccountInfo:
        credentials.require_live(db, caller.credential_id)
        used, quota = spaces.usage(db, account.home_id)
        return AccountInfo(
            id=account.id.hex(),
            name=account.name,
            is_admin=account.is_admin,
            used=used,
            quota=quota,
            totp=second_factor.is_on(db, account.id),
            recovery_codes_left=second_factor.recovery_codes_left(db, account.id),
        )

    return await store.catalogue.read(look)


@router.get("/sessions")
async def list_sessions(caller: SignedIn, store: OpenStore) -> SessionList:
    live = await store.catalogue.read(lambda db: credentials.live(db, caller.account.id, "session"))
    return SessionList(items=[SessionInfo.of(each, caller.credential_id) for each in live])


@router.delete("/sessions/{session_id}", status_code=204)
async def end_session(session_id: str, caller: SignedIn, store: OpenStore) -> None:
    chosen = parse_id(session_id, "session")
    note(detail=f"session {session_id}")
    await store.catalogue.write(
        lambda db: credentials.revoke(db, caller.account.id, "session", chosen)
    )


@router.get("/tokens")
async def list_tokens(caller: SignedIn, store: OpenStore) -> TokenList:
    live = await store.catalogue.read(lambda db: credentials.live(db, caller.account.id, "token"))
    return TokenList(items=[TokenInfo.of(each, caller.credential_id) for each in live])


@router.post("/tokens", status_code=201)
async def create_token(
    caller: SignedIn, store: OpenStore, form: NewToken | None = None
) -> IssuedToken:
    """A token that is made with an expiring token expires no later than that one."""
    terms = form or NewToken()
    wanted = None if terms.expires_at is None else as_moment(terms.expires_at)
    ignored = list(terms.model_extra or ())

    def create(db: Connection) -> IssuedToken:
        maker = credentials.require_live(db, caller.credential_id)
        made, secret = credentials.issue(
            db,
            caller.account.id,
            "token",
            terms.label,
            expires_at=maker.expiry_of_new_token(wanted),
            read_only=terms.read_only,
        )
        return IssuedToken.of(made, caller.credential_id, token=secret, ignored=ignored)

    issued = await store.catalogue.write(create)
    remarks = ["read-only"] * terms.read_only + [f"ignored {name}" for name in ignored]
    note(detail=", ".join([f"token {issued.id}", *remarks]))
    return issued


@router.delete("/tokens/{token_id}", status_code=204)
async def revoke_token(token_id: str, caller: SignedIn, store: OpenStore) -> None:
    chosen = parse_id(token_id, "token")
    note(detail=f"token {token_id}")
    await store.catalogue.write(
        lambda db: credentials.revoke(db, caller.account.id, "token", chosen)
    )


def _signed_in(request: Request, response: Response, account: Account, secret: str) -> Session:
    note(account=account.name)
    auth.set_cookie(request, response, secret)
    return Session(name=account.name, csrf_token=auth.csrf_token(secret))
