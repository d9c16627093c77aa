"""The keys of S3 clients. They are credentials like tokens, and end whenever tokens do.

Checking a signature takes the secret itself, so the catalogue holds that sealed, not just hashed.
"""

import base64
import re

from sqlalchemy import Connection, bindparam, select

from app.accounts import credentials
from app.accounts.callers import Caller
from app.db.catalogue import once_per_snapshot
from app.db.schema import credentials as rows
from app.db.statements import Statement
from app.store.store import Store
from app.vault.envelope import EnvelopeError

_ACCESS_KEY = re.compile("SR([A-Z2-7]{26})")
_SECRET = Statement(select(rows.c.sealed_secret).where(rows.c.id == bindparam("credential")))


def access_key(credential_id: bytes) -> str:
    return "SR" + base64.b32encode(credential_id).decode().rstrip("=")


def id_of(key: str) -> bytes | None:
    found = _ACCESS_KEY.fullmatch(key)
    return base64.b32decode(f"{found[1]}======") if found else None


async def holder(store: Store, key: str) -> tuple[Caller, str] | None:
    """The caller and the secret of a live key. The caller is not proven until its signature is."""
    ring, credential_id = store.vault.ring, id_of(key)

    def look(credential_id: bytes, db: Connection) -> tuple[Caller, str] | None:
        try:
            row = _SECRET.run(db, credential=credential_id)
            secret = ring.envelopes.open("s3", credential_id, (row and row[0]) or b"").decode()
        except EnvelopeError:
            return None
        found = credentials.holder(db, ring, "s3", secret)
        return found and (Caller(found[1], found[0]), secret)

    if credential_id is None:
        return None
    return await store.catalogue.read(
        lambda db: once_per_snapshot(db, ("s3", credential_id), lambda: look(credential_id, db))
    )
