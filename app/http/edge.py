"""What happens to every request on its way in, and to every reply on its way out."""

import logging
import time
from collections.abc import Iterable
from email.utils import formatdate
from functools import lru_cache

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import StrongroomError
from app.http import body, problems
from app.settings import Settings

log = logging.getLogger(__name__)
access_log = logging.getLogger("access")

HEAD_ONLY = "strongroom.head_only"
"""In the scope: the request was HEAD. Routes see it as GET, and the server drops their body."""
ACCOUNT = "strongroom.account"
"""In the scope: the caller's id, for the log."""
MORE_HEADERS = "strongroom.more_headers"
"""In the scope: a list of headers for the reply, even if that is an error."""

_DEFAULT_HEADERS = {
    b"cache-control": b"no-store",
    b"content-security-policy": b"default-src 'none'; frame-ancestors 'none'; sandbox",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
}


class Edge:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._base_path = settings.base_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        method, began, status = scope["method"], time.monotonic(), 0
        guard = body.BodyGuard(receive, scope["headers"], self._settings)
        scope = {
            **scope,
            "method": _routed_as(method, scope["headers"]),
            "path": self._without_base(scope["path"]),
            HEAD_ONLY: method == "HEAD",
            MORE_HEADERS: [],
            body.SCOPE_KEY: guard,
        }

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = [*message["headers"], *scope[MORE_HEADERS]]
                message["headers"] = _with_defaults(headers, close=guard.stuck)
            await send(message)

        try:
            await self._app(scope, guard.receive, send_with_headers)
        except Exception:
            log.exception("A request failed.")
            if not status:
                error = StrongroomError("The server failed. Its log says where.")
                await problems.response_for(error)(scope, guard.receive, send_with_headers)
        finally:
            # The route's pattern, never the path or the query: they hold names and secrets.
            pattern = getattr(scope.get("route"), "path_format", "-")
            client = scope["client"][0] if scope["client"] else "-"
            elapsed = 1000 * (time.monotonic() - began)
            who = scope.get(ACCOUNT, b"").hex() or "-"
            access_log.info("%s %s %s %s %d %.0fms", client, who, method, pattern, status, elapsed)

    def _without_base(self, path: str) -> str:
        """Some proxies take the sub-path off and some leave it on."""
        if self._base_path and f"{path}/".startswith(f"{self._base_path}/"):
            return path.removeprefix(self._base_path) or "/"
        return path


def _routed_as(method: str, fields: list[tuple[bytes, bytes]]) -> str:
    """tus lets a client that can only POST say which method it means."""
    if method == "POST" and b"tus-resumable" in (headers := dict(fields)):
        meant = headers.get(b"x-http-method-override", b"").decode("latin-1").upper()
        method = meant if meant in ("PATCH", "DELETE", "HEAD") else method
    return "GET" if method == "HEAD" else method


@lru_cache(maxsize=1)
def _date(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()


def _with_defaults(
    headers: Iterable[tuple[bytes, bytes]], *, close: bool
) -> list[tuple[bytes, bytes]]:
    given = list(headers)
    names = {name for name, _ in given}
    given += [header for header in _DEFAULT_HEADERS.items() if header[0] not in names]
    given.append((b"date", _date(int(time.time()))))
    return [*given, (b"connection", b"close")] if close else given
