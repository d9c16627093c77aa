"""Fills in a page's template, and sets the Content-Security-Policy that every page has."""

import ipaddress
from pathlib import Path

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from app.http.context import is_encrypted, store_of

# data: is for the QR code of a TOTP secret. An image runs no script, whatever its type.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "media-src 'self'; frame-src 'self'; connect-src 'self'; manifest-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)

_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
)
_templates = {name: _environment.get_template(name) for name in _environment.list_templates()}


def page(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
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
