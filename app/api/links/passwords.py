"""A link's password, within the limits on guesses.

A guess counts as a failure until it is checked, so a script's parallel requests with the right
password would lock each other out. A worker therefore checks one guess at a time for each link.
"""

import asyncio
import base64
import hmac
import os
from weakref import WeakValueDictionary

from fastapi import Request

from app.accounts import attempts, passwords
from app.http.context import store_of

LONGEST = 512

_PREFIX = "link password: "
"""It also lifts accounts' shortest length: guesses here need the link's own secret first."""
_MOST_REMEMBERED = 1000

_turns: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()
_key = os.urandom(32)
_proven: dict[str, bytes] = {}
"""Keyed hashes of right passwords, by their stored hash. They spare each request an Argon2."""


async def hash_new(password: str) -> str:
    return await passwords.hash_new_on_thread(_PREFIX + password)


async def is_right(request: Request, share_id: bytes, stored: str, password: str) -> bool:
    proof = hmac.digest(_key, password.encode(errors="surrogatepass"), "sha256")
    async with _turns.setdefault(share_id, asyncio.Lock()):
        attempt = await attempts.begin(request, share_id)
        if not hmac.compare_digest(_proven.get(stored, b""), proof):
            if not await passwords.verify(stored, _PREFIX + password):
                return False
            if len(_proven) >= _MOST_REMEMBERED:
                _proven.clear()
            _proven[stored] = proof
        # Earlier failures stand, or each rightful visitor would give a guesser new tries.
        await store_of(request).catalogue.write(attempt.withdraw)
    return True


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
        return password.decode("latin-1")  # As Python's requests sends it.
