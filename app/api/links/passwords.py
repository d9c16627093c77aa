"""Reads a link's password from a request, and checks it."""

import base64

from fastapi import Request

from app.api.clients import client_of
from app.http.context import store_of
from app.links import passwords
from app.links.passwords import LONGEST, hash_new

__all__ = ["LONGEST", "from_basic", "hash_new", "is_right"]


async def is_right(request: Request, share_id: bytes, stored: str, password: str) -> bool:
    return await passwords.is_right(
        store_of(request), client_of(request), share_id, stored, password
    )


def from_basic(request: Request) -> str | None:
    """The password of HTTP Basic. The user name means nothing."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return None
    try:
        password = base64.b64decode(encoded).partition(b":")[2]
    except ValueError:
        return None
    try:
        return password.decode()
    except UnicodeDecodeError:
        return password.decode("latin-1")  # Python's requests library sends Latin-1.
