"""Who is calling: a bearer token, or a session cookie with its CSRF token."""

import hmac
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.security import HTTPBearer

from app.accounts import callers, credentials, factor_policy, last_use
from app.accounts.callers import Caller as Caller
from app.api.audit_trail import note
from app.http import recent_callers, rechecks
from app.http.context import is_encrypted, store_of
from app.http.middleware import ACCOUNT
from app.runtime.errors import CrossSiteError, ForbiddenError, UnauthenticatedError

_COOKIE = "strongroom_session"


def csrf_token(secret: str) -> str:
    return hmac.new(secret.encode(), b"csrf", "sha256").hexdigest()


def session_secret(request: Request) -> str:
    return request.cookies.get(_COOKIE, "")


async def session_holder(request: Request) -> Caller | None:
    caller = await any_session(request)
    return None if caller is None or caller.is_enrolling else caller


async def any_session(request: Request) -> Caller | None:
    """Even one that may only set up a second factor."""
    secret = session_secret(request)
    return await identify(request, "session", secret) if secret else None


def set_cookie(request: Request, response: Response, secret: str | None) -> None:
    """`Secure` is left off over plain HTTP, where a browser would drop the cookie."""
    response.set_cookie(
        _COOKIE,
        secret or "",
        max_age=credentials.SESSION_SECONDS if secret else 0,
        path=store_of(request).settings.base_path or "/",
        secure=is_encrypted(request),
        httponly=True,
        samesite="lax",
    )


def bearer_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class _Authenticate(HTTPBearer):
    """Subclasses `HTTPBearer` so that the OpenAPI document shows which routes need a token."""

    def __init__(self, *, admits_enrolling: bool) -> None:
        super().__init__(scheme_name="token")
        self._admits_enrolling = admits_enrolling

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        if (token := bearer_token(request)) is not None:
            caller = await identify(request, "token", token)
            if caller is None:
                raise UnauthenticatedError(
                    "The token is unknown, expired or revoked, or its account is disabled."
                )
            return caller
        caller = await any_session(request)
        if caller is None:
            raise UnauthenticatedError("Sign in, or send Authorization: Bearer TOKEN.")
        sent = request.headers.get("x-csrf-token", "").encode()
        expected = csrf_token(session_secret(request)).encode()
        if request.method != "GET" and not hmac.compare_digest(sent, expected):
            raise CrossSiteError("A change made with a session cookie needs its X-CSRF-Token.")
        if caller.is_enrolling and not self._admits_enrolling:
            raise factor_policy.refusal()
        return caller


async def caller_of_transfer(request: Request) -> Caller:
    """As `authenticate`, for a route that uses the file system and nothing else."""
    if (token := bearer_token(request)) is None:
        return await authenticate(request)
    return await recall(request, "rest", token, partial(authenticate, request))


async def recall(
    request: Request, entrance: str, key: str, look_up: Callable[[], Awaitable[Caller]]
) -> Caller:
    """`look_up` admits the caller that it finds. See `recent_callers`."""
    caller = await recent_callers.recall(request, entrance, key, look_up)
    if ACCOUNT not in request.scope:
        admit(request, caller)
    return caller


async def identify(request: Request, kind: credentials.Kind, secret: str) -> Caller | None:
    if (caller := await callers.identify(store_of(request), kind, secret)) is not None:
        admit(request, caller)
    return caller


def admit(request: Request, caller: Caller) -> None:
    """Name a proven caller in the logs, and have a long transfer stop when its access ends."""
    store, credential = store_of(request), caller.credential
    last_use.note(store.catalogue, credential)
    request.scope[ACCOUNT] = caller.account.id
    label = credential.label or None if credential.kind != "session" else None
    note(account=caller.account.name, credential_id=credential.id, credential_name=label)
    rechecks.add(request, partial(caller.recheck, store))


async def refuse_other_sites(request: Request) -> None:
    """For signing in, where there is no session yet. Another site's form can't send JSON."""
    is_json = request.headers.get("content-type", "").lower().startswith("application/json")
    if request.headers.get("sec-fetch-site") == "cross-site" or not is_json:
        raise CrossSiteError("Sign in from this site's own page, or send application/json.")


authenticate = _Authenticate(admits_enrolling=False)
Authenticated = Annotated[Caller, Depends(authenticate)]
"""Any session or token. The file system, or the operation that is called, checks its scope."""


async def _with_account_rights(request: Request, caller: Authenticated) -> Caller:
    caller.require_account_rights(to_change=request.method != "GET")
    return caller


SignedIn = Annotated[Caller, Depends(_with_account_rights)]
"""A session, or a token that is not for files alone. A `read` token is let in only for GET."""


async def _even_if_enrolling(
    request: Request, caller: Annotated[Caller, Depends(_Authenticate(admits_enrolling=True))]
) -> Caller:
    return await _with_account_rights(request, caller)


Enrolling = Annotated[Caller, Depends(_even_if_enrolling)]
"""As `SignedIn`, or a session that must set up a second factor before it does anything else."""


async def administrator(request: Request, caller: Authenticated) -> Caller:
    await _with_account_rights(request, caller)
    if not caller.account.is_admin:
        raise ForbiddenError("Only an administrator may do this.")
    return caller


ADMINISTRATORS_ONLY = Depends(administrator)
Administrator = Annotated[Caller, ADMINISTRATORS_ONLY]
