"""Serves the routes that move files ahead of FastAPI's own stack, which they have no use for."""

from collections.abc import Sequence

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.routing import BaseRoute, Match
from starlette.types import Receive, Scope, Send

from app.http import problems
from app.runtime.errors import StrongroomError


class DirectRoutes:
    """Each route raises only before the first byte of its reply. `app` has all other routes."""

    def __init__(self, app: FastAPI, routes: Sequence[BaseRoute]) -> None:
        self.app = app
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self._routes:
            match, found = route.matches(scope)
            if match is Match.FULL:
                break
        else:
            await self.app(scope, receive, send)
            return
        scope.update(found, app=self.app)
        try:
            await route.handle(scope, receive, send)
        except StrongroomError as error:
            await problems.logged(error)(scope, receive, send)
        except RequestValidationError as error:
            await problems.for_faults(error)(scope, receive, send)
