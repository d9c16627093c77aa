"""The pages. They change nothing themselves: their scripts call the REST API."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from app.accounts import passwords, setup
from app.api import auth
from app.content import ciphers
from app.http.context import OpenStore
from app.runtime.errors import SetupLinkError
from app.web import public_routes, sign_in_routes
from app.web.pages import page


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        """A browser must revalidate each asset, so an upgrade never mixes versions."""
        response = await super().get_response(path, scope)
        response.headers["cache-control"] = "no-cache"
        return response


router = APIRouter(include_in_schema=False)
static_files = _Assets(directory=Path(__file__).parent / "static")


@router.get("/")
async def home(request: Request, store: OpenStore) -> HTMLResponse:
    caller = await auth.session_holder(request)
    if caller is not None:
        csrf_token = auth.csrf_token(auth.session_secret(request))
        reply = page(
            request,
            "app.html",
            caller=caller,
            csrf_token=csrf_token,
            public_url=store.settings.public_url or "",
            suites=ciphers.allowed(store.settings),
            default_cipher=store.settings.cipher,
            slow=store.scheduler.why_slow(),
        )
        # A tab that was open across a new sign-in reads these, and goes on without a reload.
        reply.headers.update({"x-csrf-token": csrf_token, "x-account-id": caller.account.id.hex()})
        return reply
    if await setup.is_done(store):
        return await sign_in_routes.front_page(request)
    message = "There is no account yet. Open the set-up link that the server printed at its start."
    return page(request, "notice.html", message=message)


@router.get("/setup")
async def set_up(request: Request, store: OpenStore, token: str = "") -> HTMLResponse:
    try:
        await setup.require_link(store, token)
    except SetupLinkError as error:
        return page(request, "notice.html", error.status, message=error.detail)
    return page(request, "setup.html", token=token, shortest=passwords.SHORTEST)


router.include_router(public_routes.router)
router.include_router(sign_in_routes.router)
