"""Turns every error into an RFC 9457 problem document."""

import logging
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from app.http import validation
from app.runtime.errors import ChecksumError, InvalidRequestError, MediaTypeError, StrongroomError

log = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str


_MEDIA_TYPE = "application/problem+json"
_DOCUMENTED = {"content": {_MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request was refused.", **_DOCUMENTED},
    "5XX": {"description": "The server failed, or is out of room.", **_DOCUMENTED},
}


def response_for(error: StrongroomError) -> JSONResponse:
    return _response(error.status, error.code, error.detail, error.headers)


def for_a_failure() -> JSONResponse:
    return response_for(StrongroomError("The server failed. Its log says where."))


def for_faults(error: RequestValidationError) -> JSONResponse:
    faults = map(validation.describe, error.errors()[:10])
    return response_for(InvalidRequestError(" ".join(faults)))


def logged(error: StrongroomError) -> JSONResponse:
    if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        log.error("%s: %s", error.code, error)
    return response_for(error)


def install(app: FastAPI) -> None:
    describe_routes = app.openapi

    def describe() -> dict[str, Any]:
        """FastAPI names a model as a component only for `application/json`."""
        document = describe_routes()
        document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        return document

    app.openapi = describe  # type: ignore[method-assign]

    @app.exception_handler(StrongroomError)
    async def ours(_: Request, error: StrongroomError) -> JSONResponse:
        return logged(error)

    @app.exception_handler(Exception)
    async def unexpected(_: Request, __: Exception) -> JSONResponse:
        return for_a_failure()  # `RequestMiddleware` logs the exception.

    @app.exception_handler(HTTPException)
    async def from_routing(_: Request, error: HTTPException) -> JSONResponse:
        if isinstance(error.__cause__, StrongroomError):  # Raised while FastAPI read the body.
            return response_for(error.__cause__)
        code = HTTPStatus(error.status_code).name.lower().replace("bad_request", "invalid_request")
        return _response(error.status_code, code, error.detail, dict(error.headers or {}))

    @app.exception_handler(RequestValidationError)
    async def from_validation(request: Request, error: RequestValidationError) -> JSONResponse:
        if isinstance(error.body, bytes) and "json" not in request.headers.get("content-type", ""):
            return response_for(MediaTypeError("Send JSON, with Content-Type: application/json."))
        return for_faults(error)


def _response(status: int, code: str, detail: str, headers: dict[str, str]) -> JSONResponse:
    title = "Checksum Mismatch" if status == ChecksumError.status else HTTPStatus(status).phrase
    problem = Problem(title=title, status=status, code=code, detail=detail)
    return JSONResponse(problem.model_dump(), status, headers, _MEDIA_TYPE)
