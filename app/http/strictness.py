"""Refuses a request that holds anything which its route would ignore.

A misspelt option must not pass for one that was obeyed. Each form refuses unknown fields itself.
"""

import contextlib
import json
from collections.abc import Iterator
from typing import get_args, get_origin

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from app.http.body import check_digests
from app.runtime.errors import InvalidRequestError

_API, _LINKS = "/api/v1/", "/api/v1/links/"
_EMPTY_BODIES = (b"", b"{}", b"null")

_parameters_by_route: dict[str, dict[str, bool]] = {}


async def refuse_what_is_ignored(request: Request) -> None:
    path, route, is_read = request.scope["path"], request.scope["route"], request.method == "GET"
    # Mail and chat programs add parameters of their own to the links that they carry.
    if not path.startswith(_API) or (is_read and path.startswith(_LINKS)):
        return
    if request.scope["query_string"]:
        check_query(request.query_params.multi_items(), _parameters_of(route))
    if is_read or "requestBody" in (route.openapi_extra or {}):
        return  # Such a route streams its body.
    body = await request.body()
    check_digests(request.headers, body)
    if route.body_field is None and body.strip() not in _EMPTY_BODIES:
        raise InvalidRequestError("This route takes no body.")
    with contextlib.suppress(ValueError, RecursionError):  # FastAPI refuses what isn't JSON.
        json.loads(body, object_pairs_hook=_refuse_repeats)


def check_query(given: list[tuple[str, str]], taken: dict[str, bool]) -> None:
    """Refuse unknown or repeated parameters. `taken` says of each whether it may be repeated."""
    seen = set()
    for name, _ in given:
        if name not in taken:
            known = f"It takes {', '.join(sorted(taken))}." if taken else "It takes none."
            raise InvalidRequestError(f"This route has no parameter {name[:40]!r}. {known}")
        if name in seen and not taken[name]:
            raise InvalidRequestError(f"Give the parameter {name} only once.")
        seen.add(name)


def _parameters_of(route: APIRoute) -> dict[str, bool]:
    if route.unique_id not in _parameters_by_route:
        _parameters_by_route[route.unique_id] = dict(_parameters(route.dependant))
    return _parameters_by_route[route.unique_id]


def _parameters(dependant: Dependant) -> Iterator[tuple[str, bool]]:
    for field in dependant.query_params:
        kind = field.field_info.annotation
        yield field.alias, list in map(get_origin, (kind, *get_args(kind)))
    for each in dependant.dependencies:
        yield from _parameters(each)


def _refuse_repeats(fields: list[tuple[str, object]]) -> None:
    if len(dict(fields)) < len(fields):
        raise InvalidRequestError("The body gives a field twice.")
