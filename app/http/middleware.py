"""What happens to every request on its way in, and to every reply on its way out."""

import logging
import random
import re
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.http import body, conditions, echo, problems, rechecks
from app.http.cors import CrossOriginUploads
from app.http.direct_routes import DirectRoutes
from app.http.server.proxies import TrustedProxies
from app.runtime import logs
from app.runtime.settings import Settings
from app.store.store import Store
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

HEAD_ONLY = "strongroom.head_only"
"""In the scope: the request was HEAD. Routes see it as GET, and the server drops their body."""
ACCOUNT = "strongroom.account"
"""In the scope: the caller's id, for the log."""
MORE_HEADERS = "strongroom.more_headers"
"""In the scope: a list of headers for the reply, even if that is an error."""
DEFAULT_HEADERS = "strongroom.default_headers"
"""In the scope: the headers that a reply gets unless it has its own. Replace it to change it."""

_METHODS = frozenset(("GET", "HEAD", "PUT", "POST", "PATCH", "DELETE", "OPTIONS")).union(
    ("PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK")
)
_HARMLESS_ID = re.compile(rb"[0-9A-Za-z][0-9A-Za-z-]{0,63}")
"""A request id that is safe to log. No token matches, since each has an underscore."""
_TUS_UPLOAD = re.compile(r"/api/v1(/links/[^/]+)?/uploads/[^/]+")
_DEFAULT_HEADERS = {
    b"cache-control": b"no-store",
    b"content-security-policy": b"default-src 'none'; frame-ancestors 'none'; sandbox",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
}


@dataclass(slots=True)
class Exchange:
    """A request and its reply, as the access log, the metrics and the audit log see them."""

    id: str
    method: str
    """The method as it was sent, or "OTHER" for an unknown one."""
    scope: Scope
    route: str = "-"
    """The route's pattern, never the path or the query: they hold names and secrets."""
    status: int = 0
    received: int = 0
    sent: int = 0
    whole: bool = False
    """Whether the reply was sent to its end."""
    seconds: float = 0
    notes: dict[str, Any] = field(default_factory=dict)
    """What the route has told the audit log."""

    @property
    def address(self) -> str | None:
        client = self.scope["client"]
        return client[0][:64] if client else None


current: ContextVar[Exchange] = ContextVar("exchange")

Watcher = Callable[[Exchange], None]
"""Called on the event loop as each request ends, so it must be quick."""


class RequestMiddleware:
    def __init__(
        self, app: DirectRoutes, settings: Settings, watchers: Sequence[Watcher] = ()
    ) -> None:
        self._state = app.app.state
        self._app: ASGIApp = CrossOriginUploads(app, settings) if settings.cors_origins else app
        self._settings = settings
        self._base_path = settings.base_path
        self._watchers = watchers
        self._proxies = TrustedProxies(
            settings.trusted_proxies, direct=self._serve, proxied=self._serve_proxied
        )
        self._body_budget = body.BodyBudget(settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._proxies.app_for(scope) if scope["type"] == "http" else self._app
        await app(scope, receive, send)

    def _ring(self) -> KeyRing:
        store: Store = self._state.store
        return store.vault.ring

    async def _serve_proxied(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = dict(scope["headers"]).get(b"x-request-id", b"")
        request_id = given.decode() if _HARMLESS_ID.fullmatch(given) else ""
        await self._serve(scope, receive, send, request_id, is_proxied=True)

    async def _serve(
        self,
        scope: Scope,
        receive: Receive,
        send: Send,
        request_id: str = "",
        *,
        is_proxied: bool = False,
    ) -> None:
        request_id = request_id or _new_id()
        method, began, length = scope["method"], time.monotonic(), None

        async def send_with_headers(message: Message) -> None:
            nonlocal length
            if message["type"] == "http.response.start":
                exchange.status = message["status"]
                headers = [*message["headers"], *scope[MORE_HEADERS]]
                given = dict(headers)
                length = given.get(b"content-length")
                message["headers"] = headers + _defaults(
                    scope[DEFAULT_HEADERS], given, close=guard.stuck
                )
            else:
                if message.get("more_body") and rights.are_due:
                    await rights.run()
                exchange.sent += 0 if method == "HEAD" else len(message.get("body", b""))
                exchange.whole = not message.get("more_body")
            await send(message)

        guard = body.BodyGuard(receive, scope, self._settings, self._body_budget)
        rights = rechecks.Rechecks()
        path = without_base(scope["path"], self._base_path)
        scope = {
            **scope,
            "method": _routed_as(method, path, guard.headers),
            "path": path,
            HEAD_ONLY: method == "HEAD",
            MORE_HEADERS: [(b"x-request-id", request_id.encode())],
            DEFAULT_HEADERS: _DEFAULT_HEADERS,
            body.SCOPE_KEY: guard,
            rechecks.SCOPE_KEY: rights,
        }
        exchange = Exchange(request_id, method if method in _METHODS else "OTHER", scope)
        logs.request_id.set(request_id)
        entered = current.set(exchange)
        try:
            if (asked := guard.headers.get(echo.HEADER)) and echo.is_genuine(self._ring(), asked):
                await echo.answer(
                    self._ring(), scope, guard, send_with_headers, is_believed=is_proxied
                )
            else:
                await self._app(scope, guard.receive, send_with_headers)
        except Exception:
            log.exception("A request failed.")
            if not exchange.status:
                await problems.for_a_failure()(scope, guard.receive, send_with_headers)
        finally:
            current.reset(entered)
            guard.close()
            # A client may hang up on its last byte, before the reply's empty last piece.
            exchange.whole = exchange.whole or length == b"%d" % exchange.sent
            exchange.received = guard.size
            exchange.route = getattr(scope.get("route"), "path_format", "-")
            exchange.seconds = time.monotonic() - began
            _log_access(exchange)
            for watcher in self._watchers:
                watcher(exchange)


def without_base(path: str, base: str) -> str:
    """Remove the base path if it is there, since only some proxies strip it."""
    if base and f"{path}/".startswith(f"{base}/"):
        return path.removeprefix(base) or "/"
    return path


def _new_id() -> str:
    """A request's id is no secret, so it isn't worth a system call for strong randomness."""
    return random.randbytes(16).hex()


def _log_access(exchange: Exchange) -> None:
    if exchange.status == 200 and exchange.route in ("/healthz", "/readyz"):
        return  # They come every second or so, and would bury the rest.
    line = logs.Access(
        time.time(),
        exchange.id,
        exchange.address,
        exchange.scope.get(ACCOUNT),
        exchange.method,
        exchange.route,
        exchange.status,
        exchange.seconds,
        exchange.received,
        exchange.sent,
    )
    logs.access(line)


def _routed_as(method: str, path: str, headers: dict[bytes, bytes]) -> str:
    """tus lets a client that can only POST say which method it means."""
    if method == "POST" and b"tus-resumable" in headers and _TUS_UPLOAD.fullmatch(path):
        meant = headers.get(b"x-http-method-override", b"").decode("latin-1").upper()
        method = meant if meant in ("PATCH", "DELETE", "HEAD") else method
    return "GET" if method == "HEAD" else method


def _defaults(
    usual: dict[bytes, bytes], given: dict[bytes, bytes], *, close: bool
) -> list[tuple[bytes, bytes]]:
    more = [header for header in usual.items() if header[0] not in given]
    more.append((b"date", conditions.http_date(int(time.time())).encode()))
    return [*more, (b"connection", b"close")] if close else more
