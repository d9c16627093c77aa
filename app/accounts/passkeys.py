"""Passkeys: adding and removing them, and signing in with one.

The device must check its user by a PIN or a fingerprint, so a passkey is two factors by itself.

Anyone may ask for a challenge, so none is stored. A challenge is its own time, sealed. A passkey
keeps the time of the last one that it answered and takes only later ones, so no answer works twice.
"""

from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from app.access import revocations
from app.access.changes import AddPasskey, EndPasskeys
from app.accounts import login, passkey_protocol, records, session_origins
from app.accounts.callers import Caller
from app.accounts.known_clients import Client
from app.accounts.records import Account
from app.db.access_rows import PASSKEYS, AnyRow
from app.db.schema import passkeys
from app.runtime.clock import SECOND, now
from app.runtime.errors import (
    AlreadyExistsError,
    ConflictError,
    InvalidRequestError,
    NotFoundError,
    WrongPasskeyError,
)
from app.runtime.ids import new_id
from app.store.store import Store
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

_LIFETIME = 5 * 60 * SECOND
_MOST = 20
_TOO_LATE = "That took too long. Try again."


class Passkey(NamedTuple):
    id: bytes
    label: str
    created_at: int
    last_used_at: int | None


async def list_own(store: Store, caller: Caller) -> list[Passkey]:
    rows = await store.catalogue.read(lambda db: _rows(db, store.vault.ring, caller.account.id))
    return [Passkey(row.id, row.label, row.created_at, row.last_used_at) for row in rows]


async def begin_adding(
    store: Store, caller: Caller, client: Client, password: str | None, origin: str
) -> dict[str, Any]:
    """Gives the options for `navigator.credentials.create`."""
    account = caller.account

    def present(db: Connection) -> list[bytes]:
        return [row.credential_id for row in _require_room(db, store.vault.ring, account.id)]

    others = await login.with_password(store, caller, client, password, present)
    challenge = _challenge(store.vault.ring, caller.credential.id)
    return await store.on_thread(
        passkey_protocol.creation_options, origin, account, challenge, others
    )


async def add(
    store: Store, caller: Caller, label: str, answer: dict[str, Any], origin: str
) -> Passkey:
    made = await store.on_thread(passkey_protocol.check_creation, origin, answer)
    if _time_of(store.vault.ring, caller.credential.id, made.challenge) is None:
        raise InvalidRequestError(_TOO_LATE)
    change = AddPasskey(
        id=new_id(),
        account_id=caller.account.id,
        credential_id=made.credential_id,
        public_key=made.public_key,
        sign_count=made.sign_count,
        label=label,
        created_at=now(),
    )

    def insert(db: Connection) -> None:
        _require_room(db, ring := store.vault.ring, caller.account.id)
        if db.scalar(select(passkeys.c.id).filter_by(credential_id=made.credential_id)):
            raise AlreadyExistsError("This passkey has been added already.")
        revocations.apply_and_record(db, ring, change)
        session_origins.note_proof(db, ring, caller.session_id, "passkey")

    await caller.change(store, insert)
    return Passkey(change.id, label, change.created_at, None)


async def remove(
    store: Store, caller: Caller, client: Client, password: str | None, passkey_id: bytes
) -> None:
    def end(db: Connection) -> None:
        ring = store.vault.ring
        if passkey_id not in (row.id for row in _rows(db, ring, caller.account.id)):
            raise NotFoundError("There is no such passkey.")
        revocations.apply_and_record(db, ring, EndPasskeys(ids=(passkey_id,)))

    await login.with_password(store, caller, client, password, end)


async def begin_signing_in(store: Store, origin: str) -> dict[str, Any]:
    """Gives the options for `navigator.credentials.get`."""
    challenge = _challenge(store.vault.ring, b"")
    return await store.on_thread(passkey_protocol.request_options, origin, challenge)


async def sign_in(
    store: Store, client: Client, answer: dict[str, Any], origin: str
) -> tuple[Account, str]:
    """Gives the account, and its new session's secret."""
    credential_id, challenge = await store.on_thread(passkey_protocol.read_assertion, answer)
    if (asked_at := _time_of(store.vault.ring, b"", challenge)) is None:
        raise WrongPasskeyError(_TOO_LATE)

    def find(db: Connection) -> AnyRow:
        for row in PASSKEYS.rows(db, store.vault.ring, passkeys.c.credential_id == credential_id):
            if asked_at <= (row.last_used_at or 0):
                raise WrongPasskeyError(_TOO_LATE)
            return row
        raise WrongPasskeyError("No account here has this passkey. It may have been removed.")

    key = await store.catalogue.read(find)
    count = await store.on_thread(
        passkey_protocol.check_assertion, origin, answer, challenge, key.public_key, key.sign_count
    )

    def admit(db: Connection) -> tuple[Account, str]:
        ring, row = store.vault.ring, find(db)
        if (account := records.enabled(db, ring, row.account_id)) is None:
            raise login.disabled()
        PASSKEYS.reseal(db, ring, row, sign_count=count, last_used_at=asked_at)
        return account, login.begin_session(db, ring, client, account, "passkey")

    return await store.catalogue.write(admit)


def _rows(db: Connection, ring: KeyRing, account_id: bytes) -> list[AnyRow]:
    rows = PASSKEYS.rows(db, ring, passkeys.c.account_id == account_id)
    return sorted(rows, key=lambda row: row.created_at)


def _require_room(db: Connection, ring: KeyRing, account_id: bytes) -> list[AnyRow]:
    if len(rows := _rows(db, ring, account_id)) >= _MOST:
        raise ConflictError(f"An account has at most {_MOST} passkeys. Remove one first.")
    return rows


def _challenge(ring: KeyRing, asker_id: bytes) -> bytes:
    """An envelope has a random salt, so no two are alike."""
    return ring.envelopes.seal("login", b"passkey" + asker_id, now().to_bytes(8))


def _time_of(ring: KeyRing, asker_id: bytes, challenge: bytes) -> int | None:
    try:
        moment = int.from_bytes(ring.envelopes.open("login", b"passkey" + asker_id, challenge))
    except EnvelopeError:
        return None
    return moment if now() - moment < _LIFETIME else None
