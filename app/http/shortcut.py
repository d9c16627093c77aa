"""Calls the busiest routes without FastAPI's middleware, router and solver.

For a small file those take longer than all the rest. The routes and their dependencies are the same
functions, read from the same signatures. Only a request with no query comes this way, so there is
nothing to validate, and every other goes through FastAPI.
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from fastapi import FastAPI, Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from starlette.routing import BaseRoute
from starlette.types import Receive, Scope, Send

from app.http import middleware, problems
from app.runtime.errors import StrongroomError

_Call = Callable[[Request], Awaitable[Any]]


class Shortcut:
    def __init__(self, app: FastAPI, routes: Iterable[BaseRoute]) -> None:
        """The routes must be the first that FastAPI would try, one for each method."""
        self._app = app
        self._routes = {
            method: (route, _plan(route.dependant))
            for route in routes
            if isinstance(route, APIRoute)
            for method in route.methods or ()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (
            scope["type"] == "http"
            and not scope["query_string"]
            and scope["method"] in self._routes
        ):
            route, call = self._routes[scope["method"]]
            if match := route.path_regex.match(scope["path"]):
                scope.update(app=self._app, route=route, path_params=match.groupdict())
                try:
                    reply = await call(Request(scope, receive, send))
                    await reply(scope, receive, send)
                except StrongroomError as error:
                    if middleware.current.get().status:
                        raise
                    await problems.logged(error)(scope, receive, send)
                return
        await self._app(scope, receive, send)


def _plan(dependant: Dependant) -> _Call:
    if (
        dependant.body_params
        or dependant.header_params
        or dependant.cookie_params
        or dependant.response_param_name
        or any(field.field_info.annotation is not str for field in dependant.path_params)
        or any(field.field_info.is_required() for field in dependant.query_params)
    ):
        raise TypeError(f"{dependant.call} asks for more than the shortcut gives.")
    function: Any = dependant.call
    needs = [(each.name, _plan(each)) for each in dependant.dependencies]
    defaults = {field.name: field.default for field in dependant.query_params}
    in_path, request_name = (
        [each.name for each in dependant.path_params],
        dependant.request_param_name,
    )

    async def call(request: Request) -> Any:
        arguments = defaults.copy()
        for name, need in needs:
            value = await need(request)
            if name:
                arguments[name] = value
        for name in in_path:
            arguments[name] = request.scope["path_params"][name]
        if request_name:
            arguments[request_name] = request
        return await function(**arguments)

    return call
