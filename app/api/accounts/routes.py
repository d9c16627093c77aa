"""Set-up, signing in and out, sessions and API tokens."""

from fastapi import APIRouter, Depends, Request, Response
from sqlalchemy import Connection

from app.access import revocations
from app.access.changes import EndCredential
from app.access.rights import Scope
from app.accounts import credentials, login, passwords, records, second_factor, setup
from app.accounts.known_clients import Client
from app.accounts.records import Account
from app.api import auth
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
from app.api.auth import Caller, SignedIn
from app.db import spaces
from app.http.context import OpenStore
from app.http.ids import parse_id
from app.runtime.clock import as_moment
from app.runtime.errors import StrongroomError
from app.store.store import Store

router = APIRouter(prefix="/api/v1", tags=["accounts"])


@router.post("/setup", status_code=201, dependencies=[Depends(auth.refuse_other_sites)])
async def set_up(form: SetUp, store: OpenStore, request: Request, response: Response) -> Session:
    """Make the first account, an administrator, and sign it in."""
    await store.catalogue.read(lambda db: setup.check(db, store.vault.ring, form.token))
    name, client = records.check_name(form.name), Client.of(request)
    hashed = await passwords.hash_new_on_thread(form.password)

    def create(db: Connection) -> tuple[Account, str]:
        account = setup.create_first_account(db, store.vault.ring, form.token, name, hashed)
        return account, login.begin_session(db, request, client, account)

    return _signed_in(request, response, client, *await store.catalogue.write(create))


@router.post("/session", status_code=201, dependencies=[Depends(auth.refuse_other_sites)])
async def sign_in(form: SignIn, request: Request, response: Response) -> Session:
    """Trade a name and password, and a code if the account has TOTP, for a session cookie."""
    note(typed_name=records.canonical_name(form.name))
    client = Client.of(request)
    try:
        account, secret = await login.sign_in(request, client, form.name, form.password, form.code)
    except StrongroomError as refusal:
        note(detail=refusal.code)
        raise
    return _signed_in(request, response, client, account, secret)


@router.delete("/session", status_code=204)
async def sign_out(
    caller: SignedIn, store: OpenStore, request: Request, response: Response
) -> None:
    await _revoke(store, caller, "session", caller.credential_id)
    auth.set_cookie(request, response, None)


@router.get("/account")
async def get_account(caller: SignedIn, store: OpenStore) -> AccountInfo:
    account = caller.account

    def look(db: Connection) -> AccountInfo:
        caller.confirm(store.vault.ring, db)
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
    await _revoke(store, caller, "session", chosen)


@router.get("/tokens")
async def list_tokens(caller: SignedIn, store: OpenStore) -> TokenList:
    live = await store.catalogue.read(lambda db: credentials.live(db, caller.account.id, "token"))
    return TokenList(items=[TokenInfo.of(each, caller.credential_id) for each in live])


@router.post("/tokens", status_code=201)
async def create_token(
    caller: SignedIn, store: OpenStore, form: NewToken | None = None
) -> IssuedToken:
    """A token that is made with another ends with that one, by expiry or by revocation."""
    terms = form or NewToken()
    wanted = None if terms.expires_at is None else as_moment(terms.expires_at)

    def create(db: Connection) -> IssuedToken:
        maker = caller.confirm(store.vault.ring, db)
        made, secret = credentials.issue(
            db,
            store.vault.ring,
            caller.account.id,
            "token",
            terms.label,
            expires_at=maker.expiry_of_new_token(wanted),
            scope=Scope("read" if terms.read_only else "full"),
            parent_id=maker.id if maker.kind == "token" else None,
        )
        return IssuedToken.of(made, caller.credential_id, token=secret)

    issued = await store.catalogue.write(create)
    note(detail=f"token {issued.id}{', read-only' if terms.read_only else ''}")
    return issued


async def _end_if_suspended(token_id: str, store: OpenStore, request: Request) -> None:
    """A token that revokes itself takes 401 to mean that it has ended, so it must not come back."""
    if (secret := auth.bearer_token(request)) is None:
        return
    chosen = parse_id(token_id, "token")
    if await store.catalogue.read(lambda db: credentials.is_suspended(db, chosen, secret)):
        ended = EndCredential(id=chosen)
        await revocations.commit(store, lambda db: revocations.enact(db, store.vault.ring, ended))


@router.delete("/tokens/{token_id}", status_code=204, dependencies=[Depends(_end_if_suspended)])
async def revoke_token(token_id: str, caller: SignedIn, store: OpenStore) -> None:
    """The tokens that it made end too, and so do theirs."""
    chosen = parse_id(token_id, "token")
    note(detail=f"token {token_id}")
    await _revoke(store, caller, "token", chosen)


async def _revoke(store: Store, caller: Caller, kind: credentials.Kind, chosen: bytes) -> None:
    await caller.change(
        store, lambda db: credentials.revoke(db, store.vault.ring, caller.account.id, kind, chosen)
    )


def _signed_in(
    request: Request, response: Response, client: Client, account: Account, secret: str
) -> Session:
    note(account=account.name)
    auth.set_cookie(request, response, secret)
    client.set_cookie(request, response)
    return Session(name=account.name, csrf_token=auth.csrf_token(secret))
