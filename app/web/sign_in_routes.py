"""The pages on the way in: signing in, choosing a password, and setting up a second factor."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.accounts import mail, passwords
from app.api import auth
from app.http.context import store_of
from app.web.pages import page

router = APIRouter()


async def front_page(request: Request) -> HTMLResponse:
    """For a browser that may not use the app yet."""
    if (caller := await auth.any_session(request)) is not None:
        csrf_token = auth.csrf_token(auth.session_secret(request))
        return page(request, "second_factor.html", name=caller.account.name, csrf_token=csrf_token)
    can_mail = mail.is_set_up(store_of(request).settings)
    return page(request, "sign_in.html", provider=_provider(request), can_mail=can_mail)


@router.get("/password")
async def choose_password(request: Request) -> HTMLResponse:
    return page(request, "password.html", provider=_provider(request), shortest=passwords.SHORTEST)


@router.get("/sso")
async def come_back_from_provider(request: Request) -> HTMLResponse:
    return page(request, "sso.html")


def _provider(request: Request) -> str | None:
    settings = store_of(request).settings
    return settings.oidc_name if settings.oidc_issuer else None
