"""Reads from a request which browser sent it, and sets the cookies of one that has signed in."""

from fastapi import Request, Response

from app.accounts.known_clients import Client
from app.accounts.records import Account
from app.api import auth
from app.api.accounts.schemas import Session
from app.api.audit_trail import note
from app.http.context import is_encrypted, store_of

_COOKIE = "strongroom_browser"
_COOKIE_SECONDS = 400 * 24 * 3600
"""The longest life that browsers allow a cookie."""


def client_of(request: Request) -> Client:
    address = request.client.host if request.client else ""
    secret, user_agent = request.cookies.get(_COOKIE, ""), request.headers.get("user-agent", "")
    return Client.of(secret, address, user_agent)


def signed_in(
    request: Request, response: Response, client: Client, account: Account, secret: str
) -> Session:
    note(account=account.name)
    auth.set_cookie(request, response, secret)
    response.set_cookie(
        _COOKIE,
        client.secret,
        max_age=_COOKIE_SECONDS,
        path=f"{store_of(request).settings.base_path}/api/v1",
        secure=is_encrypted(request),
        httponly=True,
        samesite="strict",
    )
    return Session(name=account.name, csrf_token=auth.csrf_token(secret))
