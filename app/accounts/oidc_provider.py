"""Talks to the OpenID provider, through Authlib, which is slow to load and so is imported late.

Nothing of the provider's is cached, so a new signing key works at once, in every worker.
"""

import asyncio
import logging
import ssl
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple, TypeVar

from app.runtime import cores
from app.runtime.errors import OtherServerError, SingleSignOnError, UnavailableError
from app.runtime.settings import Settings, secret_from

log = logging.getLogger(__name__)

T = TypeVar("T")

# Threads of their own, so that a slow provider delays only single sign-on.
_threads = ThreadPoolExecutor(4, "oidc", cores.unpin)
_MOST_WAITING = 100
_waiting: set[asyncio.Future[Any]] = set()


class Authorization(NamedTuple):
    url: str
    state: str
    nonce: str
    code_verifier: str


async def authorize(settings: Settings, *, afresh: bool) -> Authorization:
    """With `afresh`, the provider is asked to have its user sign in again."""
    more = {"prompt": "login", "max_age": "0"} if afresh else {}

    def begin(client: Any) -> Authorization:
        return Authorization(**client.create_authorization_url(_redirect_uri(settings), **more))

    return await _with_client(settings, begin)


async def claims(settings: Settings, code: str, nonce: str, code_verifier: str) -> dict[str, Any]:
    """Trade the code for an ID token, and give its claims together with the user's details."""

    def trade(client: Any) -> dict[str, Any]:
        token = client.fetch_access_token(
            _redirect_uri(settings), code=code, code_verifier=code_verifier
        )
        proven = token["userinfo"] = client.parse_id_token(token, nonce)
        if proven is None:
            raise ValueError("It sent no ID token.")
        # Many providers leave names and groups out of the ID token.
        has_details = "userinfo_endpoint" in client.server_metadata
        return {**(client.userinfo(token=token) if has_details else {}), **proven}

    return await _with_client(settings, trade)


@cache
def _tls() -> ssl.SSLContext:
    """Authlib makes a client for each request, and each would load the certificates anew."""
    return ssl.create_default_context()


def _redirect_uri(settings: Settings) -> str:
    return f"{settings.public_url}/sso"


async def _with_client(settings: Settings, work: Callable[[Any], T]) -> T:
    if len(_waiting) >= _MOST_WAITING:
        raise UnavailableError("Too many people are waiting for the sign-in provider. Try again.")
    future = asyncio.get_running_loop().run_in_executor(_threads, _run, settings, work)
    _waiting.add(future)
    future.add_done_callback(_waiting.discard)
    return await future


def _run(settings: Settings, work: Callable[[Any], T]) -> T:
    import httpx
    from authlib.common.errors import AuthlibBaseError
    from authlib.integrations.base_client import (
        BaseApp,
        FrameworkIntegration,
        OAuth2Mixin,
        OpenIDMixin,
    )

    with warnings.catch_warnings(action="ignore"):  # It would rather have httpx2.
        from authlib.integrations.httpx_client import OAuth2Client

    class Client(OAuth2Mixin, OpenIDMixin, BaseApp):
        client_cls = OAuth2Client

    issuer = settings.oidc_issuer or ""
    client = Client(
        FrameworkIntegration("provider"),
        client_id=settings.oidc_client_id,
        client_secret=secret_from(settings.oidc_client_secret, settings.oidc_client_secret_file),
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        issuer=issuer,
        client_kwargs={
            "scope": settings.oidc_scopes,
            "code_challenge_method": "S256",
            "timeout": settings.backend_timeout,
            "verify": _tls(),
        },
    )
    try:
        return work(client)
    except httpx.HTTPError as error:
        log.warning("The OpenID provider at STRONGROOM_OIDC_ISSUER failed: %s", error)
        raise OtherServerError("The sign-in provider can't be reached. Try again later.") from None
    except (AuthlibBaseError, ValueError, KeyError, RuntimeError) as error:
        log.warning("The OpenID provider's answer was refused: %.300s", error)
        raise SingleSignOnError(
            "The sign-in provider's answer was not accepted. Try again. If it keeps failing, the "
            "server's log says why."
        ) from None
