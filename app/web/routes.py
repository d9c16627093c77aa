"""The pages. They change nothing themselves: their scripts call the REST API."""

import ipaddress
from pathlib import Path

import jinja2
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from app.accounts import auth, passwords, records, setup
from app.errors import SetupLinkError
from app.http.context import OpenStore, is_encrypted, store_of
from app.storage import ciphers

_HERE = Path(__file__).parent
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

router = APIRouter(include_in_schema=False)
static_files = StaticFiles(directory=_HERE / "static")
_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
)
_templates = {name: _environment.get_template(name) for name in _environment.list_templates()}


@router.get("/")
async def home(request: Request, store: OpenStore) -> HTMLResponse:
    caller = await auth.session_holder(request)
    if caller is not None:
        return _page(
            request,
            "files.html",
            caller=caller,
            suites=ciphers.allowed(store.settings),
            default_cipher=store.settings.cipher,
            slow=store.scheduler.why_slow(),
        )
    if await store.catalogue.read(records.any_exist):
        return _page(request, "sign_in.html")
    message = "There is no account yet. Open the set-up link that the server printed at its start."
    return _page(request, "notice.html", message=message)


@router.get("/setup")
async def set_up(request: Request, store: OpenStore, token: str = "") -> HTMLResponse:
    try:
        await store.catalogue.read(lambda db: setup.check(db, token))
    except SetupLinkError as error:
        return _page(request, "notice.html", error.status, message=error.detail)
    return _page(request, "setup.html", token=token, shortest=passwords.SHORTEST)


def _page(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    html = _templates[template].render(
        base=store_of(request).settings.base_path,
        exposed=not is_encrypted(request) and not _is_this_machine(request.url.hostname or ""),
        **values,
    )
    return HTMLResponse(html, status, {"content-security-policy": _POLICY})


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
