"""Where and how a session began. It is sealed, since it holds an address and decides rights."""

import json
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select, update

from app.db.schema import credentials
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

Proof = Literal["password", "provider", "code", "passkey"]
"""The last thing that its holder showed."""


class Origin(NamedTuple):
    address: str | None = None
    proof: Proof = "password"
    proved_at: int = 0


def put(db: Connection, ring: KeyRing, session_id: bytes, origin: Origin) -> None:
    sealed = ring.envelopes.seal("login", b"session" + session_id, json.dumps(origin).encode())
    db.execute(update(credentials).filter_by(id=session_id).values(sealed_origin=sealed))


def of(db: Connection, ring: KeyRing, session_id: bytes) -> Origin:
    """A session with no sound record counts as begun long ago, by a password alone."""
    sealed = db.scalar(select(credentials.c.sealed_origin).filter_by(id=session_id)) or b""
    try:
        return Origin(*json.loads(ring.envelopes.open("login", b"session" + session_id, sealed)))
    except EnvelopeError:
        return Origin()


def note_proof(db: Connection, ring: KeyRing, session_id: bytes, proof: Proof) -> None:
    """For a session that has just set up a second factor, and so has shown it."""
    put(db, ring, session_id, of(db, ring, session_id)._replace(proof=proof))
