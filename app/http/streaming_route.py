"""A kind of route for small transfers, where FastAPI's solver would take half of the time.

Its function takes the request, the path and one model of the query, and returns a `Response`.
FastAPI reads that signature for the OpenAPI document. Every request to the route comes this way.
"""

from collections.abc import Callable
from typing import Any, get_type_hints
from urllib.parse import parse_qsl

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from app.http import recent_callers, strictness


class StreamingRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, endpoint, **options)
        self._model: type[BaseModel] = get_type_hints(endpoint)["query"]
        self._prefix = path.partition("{")[0]
        self._parameters = dict.fromkeys(self._model.model_fields, False)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """The route's one parameter is the whole rest of the path."""
        if scope["type"] != "http" or not scope["path"].startswith(self._prefix):
            return Match.NONE, {}
        found = {"route": self, "path_params": {"path": scope["path"][len(self._prefix) :]}}
        return Match.FULL if scope["method"] in (self.methods or ()) else Match.PARTIAL, found

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] not in (self.methods or ()):
            await super().handle(scope, receive, send)  # FastAPI answers 405.
            return
        request = Request(scope, receive, send)
        text = scope["query_string"].decode("latin-1")
        given = parse_qsl(text, keep_blank_values=True) if text else []
        strictness.check_query(given, self._parameters)
        try:
            query = self._model.model_validate(dict(given))
        except ValidationError as error:
            faults = [fault | {"loc": ("query", *fault["loc"])} for fault in error.errors()]
            raise RequestValidationError(faults) from None
        serving = self.endpoint(request, scope["path_params"]["path"], query)
        reply = await recent_callers.confirming_refusal(request, serving)
        await reply(scope, receive, send)
