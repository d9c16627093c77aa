"""Argon2id password hashes."""

import asyncio
import secrets
import unicodedata
from concurrent.futures import ThreadPoolExecutor

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from app.runtime import cores
from app.runtime.errors import InvalidRequestError

SHORTEST, LONGEST = 8, 1024
LONGEST_TYPED = 4 * LONGEST
"""A character decomposes into at most four, so no longer text can be a right password."""

_hasher = PasswordHasher()
# A hash takes 64 MiB. One thread keeps a flood of logins from taking that many times over.
_thread = ThreadPoolExecutor(1, "argon2", cores.unpin)


def hash_new(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise InvalidRequestError(f"A password needs {SHORTEST} to {LONGEST} characters.")
    return _hasher.hash(_encode(password))


async def hash_new_on_thread(password: str) -> str:
    return await asyncio.get_running_loop().run_in_executor(_thread, hash_new, password)


async def verify(stored: str | None, password: str) -> bool:
    """Takes as long with no stored hash, so that the time tells nobody which accounts exist."""
    return await asyncio.get_running_loop().run_in_executor(_thread, _verify, stored, password)


def _verify(stored: str | None, password: str) -> bool:
    # Normalising takes quadratic time, so the length is checked first.
    if stored is None or len(password) > LONGEST_TYPED:
        _hasher.hash(secrets.token_bytes(16))
        return False
    try:
        return _hasher.verify(stored, _encode(password))
    except (VerificationError, InvalidHashError):
        return False


def _encode(password: str) -> bytes:
    """Keyboards differ in how they compose accents."""
    return unicodedata.normalize("NFC", password).encode(errors="surrogatepass")
