"""A route that takes every method under one path, and answers errors in WebDAV's XML."""

import logging
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from starlette.routing import BaseRoute, Match, NoMatchFound
from starlette.types import Receive, Scope, Send

from app.api.webdav import basic, xml
from app.http import recent_callers
from app.runtime.errors import StrongroomError

log = logging.getLogger(__name__)

ABILITIES = {
    "dav": "1, 2",
    "ms-author-via": "DAV",
    "allow": "OPTIONS, GET, HEAD, PUT, DELETE, MKCOL, COPY, MOVE, "
    "PROPFIND, PROPPATCH, LOCK, UNLOCK",
}

_CONDITIONS = {
    "infinite_depth": "<d:propfind-finite-depth/>",
    "no_such_lock": "<d:lock-token-matches-request-uri/>",
    "quota_exceeded": "<d:quota-not-exceeded/>",
    "disk_full": "<d:sufficient-disk-space/>",
}


class DavRoute(BaseRoute):
    def __init__(self, prefix: str, serve: Callable[[Request], Awaitable[Response]]) -> None:
        self.path_format = f"{prefix}/{{path}}"
        self._prefix = prefix
        self._below = f"{prefix}/"
        self._serve = serve

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        path = scope.get("path", "")
        if scope["type"] == "http" and (path.startswith(self._below) or path == self._prefix):
            return Match.FULL, {"route": self, "path_params": {}}
        return Match.NONE, {}

    def url_path_for(self, name: str, /, **path_params: Any) -> Any:
        raise NoMatchFound(name, path_params)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive, send)
        try:
            if request.method != "OPTIONS":
                # A reply that reads content raises only before its first byte has gone.
                served = await recent_callers.confirming_refusal(request, self._serve(request))
                await served(scope, receive, send)
                return
            if basic.has_credentials(request):  # Without them, Office would ask its user twice.
                await basic.authenticate(request)
            reply = Response(headers=ABILITIES)
        except StrongroomError as error:
            reply = _refusal(error)
        await reply(scope, receive, send)


def _refusal(error: StrongroomError) -> Response:
    """The message is where Nextcloud's clients and rclone look for one."""
    if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR and error.status != HTTPStatus.BAD_GATEWAY:
        log.error("%s: %s", error.code, error)
    body = (
        f'{xml.DECLARATION}<d:error xmlns:d="DAV:" xmlns:s="http://sabredav.org/ns">'
        f"{_CONDITIONS.get(error.code, '')}<s:exception>{error.code}</s:exception>"
        f"<s:message>{xml.text(error.detail)}</s:message></d:error>"
    )
    allowed = {"allow": ABILITIES["allow"]} if error.status == HTTPStatus.METHOD_NOT_ALLOWED else {}
    return Response(body, error.status, error.headers | allowed, xml.MEDIA_TYPE)
