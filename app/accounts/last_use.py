"""Records when each session and token was last used, to the minute.

No request waits for the write or fails with it, so reads go on when the disk is full.
"""

import asyncio
from contextlib import suppress

from sqlalchemy import update

from app.accounts.credentials import Credential
from app.db.catalogue import Catalogue
from app.db.schema import credentials
from app.runtime.clock import SECOND, now
from app.runtime.errors import StrongroomError

_PRECISION = 60 * SECOND
_STALE_SECONDS = 2
"""For so long after the write, requests may still bring the credential as it was before."""

_writing: dict[tuple[bytes, int | None], asyncio.Task[None]] = {}


def note(catalogue: Catalogue, credential: Credential) -> None:
    moment, key = now(), (credential.id, credential.last_used_at)
    if moment - (credential.last_used_at or 0) >= _PRECISION and key not in _writing:
        _writing[key] = asyncio.create_task(_write(catalogue, credential, moment))


async def _write(catalogue: Catalogue, credential: Credential, moment: int) -> None:
    query = update(credentials).where(credentials.c.id == credential.id).values(last_used_at=moment)
    key = credential.id, credential.last_used_at
    try:
        with suppress(StrongroomError):
            await catalogue.write(lambda db: db.execute(query).rowcount)
    finally:
        asyncio.get_running_loop().call_later(_STALE_SECONDS, _writing.pop, key)
