"""A link's password, within the limits on guesses.

A guess counts as a failure until it is checked, so a script's parallel requests with the right
password would lock each other out. A worker therefore checks one guess at a time for each link.
"""

import asyncio
import hmac
import os
from weakref import WeakValueDictionary

from app.accounts import attempts, passwords
from app.accounts.known_clients import Client
from app.store.store import Store

LONGEST = 512

_PREFIX = "link password: "
"""The prefix also lets a short password pass. That is safe, as a guesser needs the link first."""
_MOST_REMEMBERED = 1000

_locks: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()
_key = os.urandom(32)
_verified: dict[str, bytes] = {}
"""Keyed hashes of right passwords, by their stored hash. They spare each request an Argon2."""


async def hash_new(password: str) -> str:
    return await passwords.hash_new_on_thread(_PREFIX + password)


async def is_right(
    store: Store, client: Client, share_id: bytes, stored: str, password: str
) -> bool:
    proof = hmac.digest(_key, password.encode(errors="surrogatepass"), "sha256")
    async with _locks.setdefault(share_id, asyncio.Lock()):
        attempt = await attempts.begin(store, client, share_id)
        if not hmac.compare_digest(_verified.get(stored, b""), proof):
            if not await passwords.verify(stored, _PREFIX + password):
                return False
            if len(_verified) >= _MOST_REMEMBERED:
                _verified.clear()
            _verified[stored] = proof
        # Earlier failures stand, or each rightful visitor would give a guesser new tries.
        await store.catalogue.write(attempt.withdraw)
    return True
