"""Lets the pages of the origins that the operator lists make resumable uploads, and no more."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from app.runtime.settings import Settings

_UPLOADS = re.compile(r"/api/v1(/links/[^/]+)?/uploads(/[^/]*)?")
_UPLOAD_HEADERS = ("Tus-Resumable", "Upload-Defer-Length", "Upload-Length", "Upload-Metadata")
_BOTH_WAYS = (*_UPLOAD_HEADERS, "Upload-Offset", "X-Request-ID")
_SENT = ("Authorization", "If-Match", "If-None-Match", "Upload-Checksum", "X-HTTP-Method-Override")
_SHOWN = ("ETag", "Location", "Retry-After", "Upload-Expires")
_ABILITIES = ("Tus-Checksum-Algorithm", "Tus-Extension", "Tus-Max-Size", "Tus-Version")


class CrossOriginUploads:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        own = urlsplit(settings.public_url or "")
        self._origins = set(settings.cors_origins.split(",")) - {f"{own.scheme}://{own.netloc}"}
        self._shared = CORSMiddleware(
            app,
            allow_origins=self._origins,
            allow_methods=("DELETE", "HEAD", "OPTIONS", "PATCH", "POST"),
            allow_headers=(*_BOTH_WAYS, *_SENT, "X-Requested-With"),
            expose_headers=(*_BOTH_WAYS, *_SHOWN, *_ABILITIES),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and _UPLOADS.fullmatch(scope["path"]):
            headers = Headers(scope=scope)
            origin = headers.get("origin", "")
            if origin in self._origins and origin.partition("://")[2] != headers.get("host"):
                # Browsers send no cookie here, as credentials aren't allowed. None counts if sent.
                scope["headers"] = [each for each in scope["headers"] if each[0] != b"cookie"]
                await self._shared(scope, receive, send)
                return
        await self._app(scope, receive, send)
