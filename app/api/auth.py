"""Who is calling: a bearer token, or a session cookie with its CSRF token."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Depends, Request, Response
from fastapi.security import HTTPBearer
from sqlalchemy import Connection

from app.access import revocations
from app.accounts import credentials, last_use
from app.accounts.actor import AccountActor
from app.accounts.credentials import Credential
from app.accounts.records import Account
from app.api.audit_trail import note
from app.http import rechecks
from app.http.context import is_encrypted, store_of
from app.http.middleware import ACCOUNT
from app.runtime.errors import CrossSiteError, ForbiddenError, UnauthenticatedError
from app.store.store import Store
from app.vault.keyring import KeyRing

T = TypeVar("T")

_COOKIE = "strongroom_session"


@dataclass(frozen=True, slots=True)
class Caller:
    account: Account
    credential: Credential
    csrf_token: str | None
    """A session has one; an API token needs none."""

    @property
    def credential_id(self) -> bytes:
        return self.credential.id

    @property
    def read_only(self) -> bool:
        return self.credential.rights == "read"

    @property
    def actor(self) -> AccountActor:
        return AccountActor(self.account, self.credential)

    @property
    def session_id(self) -> bytes:
        """Empty for a token."""
        return self.credential_id if self.csrf_token else b""

    def confirm(self, ring: KeyRing, db: Connection) -> Credential:
        """Raises if it has lost any right since the request began."""
        credential, account = credentials.require_live(db, ring, self.credential_id)
        if self.account.is_admin and not account.is_admin:
            raise ForbiddenError("The account has just ceased to be an administrator.")
        return credential

    async def change(
        self, store: Store, transaction: Callable[[Connection], T], *, must_store: bool = True
    ) -> T:
        """Change who has access, unless the caller was shut out while the request waited."""

        def if_confirmed(db: Connection) -> T:
            self.confirm(store.vault.ring, db)
            return transaction(db)

        return await revocations.commit(store, if_confirmed, must_store=must_store)


def csrf_token(session_secret: str) -> str:
    return hmac.new(session_secret.encode(), b"csrf", "sha256").hexdigest()


async def session_holder(request: Request) -> Caller | None:
    secret = request.cookies.get(_COOKIE)
    return await _holder(request, "session", secret) if secret else None


def set_cookie(request: Request, response: Response, session_secret: str | None) -> None:
    """`Secure` is left off over plain HTTP, where a browser would drop the cookie."""
    response.set_cookie(
        _COOKIE,
        session_secret or "",
        max_age=credentials.SESSION_SECONDS if session_secret else 0,
        path=store_of(request).settings.base_path or "/",
        secure=is_encrypted(request),
        httponly=True,
        samesite="lax",
    )


def bearer_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class _Authenticate(HTTPBearer):
    """A subclass of the scheme, so that the OpenAPI document shows it."""

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        if (token := bearer_token(request)) is not None:
            caller = await _holder(request, "token", token)
            if caller is None:
                raise UnauthenticatedError(
                    "The token is unknown, expired or revoked, or its account is disabled."
                )
            return caller
        caller = await session_holder(request)
        if caller is None or caller.csrf_token is None:
            raise UnauthenticatedError("Sign in, or send Authorization: Bearer TOKEN.")
        sent = request.headers.get("x-csrf-token", "").encode()
        if request.method != "GET" and not hmac.compare_digest(sent, caller.csrf_token.encode()):
            raise CrossSiteError("A change made with a session cookie needs its X-CSRF-Token.")
        return caller


async def _holder(request: Request, kind: credentials.Kind, secret: str) -> Caller | None:
    store = store_of(request)
    catalogue = store.catalogue
    found = await catalogue.read(lambda db: credentials.holder(db, store.vault.ring, kind, secret))
    if found is None:
        return None
    credential, account = found
    request.scope[ACCOUNT] = account.id
    note(account=account.name, credential_id=credential.id)
    last_use.note(catalogue, credential)
    csrf = csrf_token(secret) if kind == "session" else None
    caller = Caller(account, credential, csrf)
    rechecks.add(request, lambda: catalogue.read(partial(caller.confirm, store.vault.ring)))
    return caller


async def refuse_other_sites(request: Request) -> None:
    """For signing in, where there is no session yet. Another site's form can't send JSON."""
    is_json = request.headers.get("content-type", "").lower().startswith("application/json")
    if request.headers.get("sec-fetch-site") == "cross-site" or not is_json:
        raise CrossSiteError("Sign in from this site's own page, or send application/json.")


authenticate = _Authenticate(scheme_name="token")
Authenticated = Annotated[Caller, Depends(authenticate)]
"""Any session or token. For the routes that act through the file system, which checks its scope."""


async def _with_account_rights(request: Request, caller: Authenticated) -> Caller:
    rights, space_id, _ = caller.credential.scope
    if space_id is not None or rights in ("add", "write"):
        raise ForbiddenError("This token is for files alone. Sign in, or use a full token.")
    if rights == "read" and request.method != "GET":
        raise ForbiddenError("This token may only read.")
    return caller


SignedIn = Annotated[Caller, Depends(_with_account_rights)]
"""For the routes of the account itself, and of administration."""


async def administrator(caller: SignedIn) -> Caller:
    if not caller.account.is_admin:
        raise ForbiddenError("Only an administrator may do this.")
    return caller


ADMINISTRATORS_ONLY = Depends(administrator)
Administrator = Annotated[Caller, ADMINISTRATORS_ONLY]
