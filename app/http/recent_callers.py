"""Spares a run of transfers the look-up of one and the same token or key for each.

That gives no access by itself. Every transaction of the file system checks its actor's credential
in the catalogue, so a revocation on any replica still stops the very next request. And since a
refusal may come before the first transaction, the caller is looked up afresh before one is sent.
"""

import hashlib
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any, TypeVar

from fastapi import Request

from app.runtime.errors import StrongroomError

T = TypeVar("T")

KEPT_SECONDS = 1
_DOUBT = "strongroom.recalled"

_recent: dict[tuple[str, bytes], Any] = {}
_forget_at = 0.0


async def recall(
    request: Request, entrance: str, key: str, look_up: Callable[[], Awaitable[T]]
) -> T:
    """`look_up` finds the holder of `key`, and of nothing else in the request, or raises."""
    global _forget_at
    if request.method not in ("GET", "PUT"):
        return await look_up()
    if (moment := time.monotonic()) >= _forget_at:
        _recent.clear()
        _forget_at = moment + KEPT_SECONDS
    hashed = entrance, hashlib.sha256(key.encode()).digest()
    found: T | None = _recent.get(hashed)
    if found is None:
        found = _recent[hashed] = await look_up()
    else:
        request.scope[_DOUBT] = hashed, look_up
    return found


async def confirm(request: Request) -> None:
    """If the caller was recalled and has since lost its access, raise as the look-up does."""
    if doubt := request.scope.pop(_DOUBT, None):
        hashed, look_up = doubt
        _recent.pop(hashed, None)
        _recent[hashed] = await look_up()


async def confirming_refusal(request: Request, serving: Awaitable[T]) -> T:
    try:
        return await serving
    except StrongroomError as refusal:
        if refusal.status < HTTPStatus.INTERNAL_SERVER_ERROR:
            await confirm(request)
        raise
    finally:
        request.scope.pop(_DOUBT, None)  # It refers to the request, which would make a cycle.
