"""The route that takes every signed request, whatever its path."""

import logging
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from starlette.routing import BaseRoute, Match, NoMatchFound
from starlette.types import Receive, Scope, Send

from app.api.s3 import operations, signature, xml
from app.api.s3.call import Call, authenticate
from app.api.s3.errors import translated
from app.http import body, recent_callers
from app.http.middleware import DEFAULT_HEADERS, MORE_HEADERS, current
from app.http.xml import DECLARATION
from app.runtime.errors import StrongroomError

log = logging.getLogger(__name__)


class S3Route(BaseRoute):
    path_format = "/{bucket}/{key}"

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if scope["type"] == "http":
            authorization = scope[body.SCOPE_KEY].headers.get(b"authorization", b"")
            if signature.is_signed(authorization, scope["query_string"]):
                return Match.FULL, {"route": self, "path_params": {}}
        return Match.NONE, {}

    def url_path_for(self, name: str, /, **path_params: Any) -> Any:
        raise NoMatchFound(name, path_params)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request_id = current.get().id
        scope[MORE_HEADERS].append((b"x-amz-request-id", request_id.encode()))
        try:
            request = Request(scope, receive, send)
            call, reply = await recent_callers.confirming_refusal(request, _serve(request))
            defaults = scope[DEFAULT_HEADERS] = dict(scope[DEFAULT_HEADERS])
            if call.signature.is_presigned:  # Such an address is made to be used from other sites.
                defaults[b"cross-origin-resource-policy"] = b"cross-origin"
            else:  # A client would take it for the object's own, and copy it along.
                del defaults[b"cache-control"]
            await reply(scope, receive, send)  # It raises only before its first byte has gone.
        except StrongroomError as error:
            await _refusal(error, request_id)(scope, receive, send)


async def _serve(request: Request) -> tuple[Call, Response]:
    call = await authenticate(request)
    return call, await operations.serve(call)


def _refusal(error: StrongroomError, request_id: str) -> Response:
    said = translated(error)
    if (
        said.status >= HTTPStatus.INTERNAL_SERVER_ERROR
        and said.status != HTTPStatus.NOT_IMPLEMENTED
    ):
        log.error("%s: %s", error.code, error)
    about = xml.fields(
        {"Error": {"Code": said.code, "Message": said.detail, "RequestId": request_id}}
    )
    headers = {name: value for name, value in error.headers.items() if name == "Content-Range"}
    if said.code == "NoSuchKey":
        headers["x-amz-delete-marker"] = "false"
    return Response(DECLARATION + about, said.status, headers, "application/xml")


signed = S3Route()
