"""Keeps every change that ends access in the store, so that no older catalogue can undo it.

A revocation gets its row in the transaction that makes the change, and its object right after. A
catalogue that lacks the row of an object is older than that change, whatever the clocks say, and so
the change is replayed.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from pydantic import TypeAdapter
from sqlalchemy import Connection

from app.access.changes import AccessChange
from app.runtime.errors import UnavailableError
from app.runtime.ids import new_id
from app.store import revocation_records as records
from app.store.revocation_records import Name
from app.store.store import Store
from app.vault.keyring import KeyRing

T = TypeVar("T")

_CHANGE: TypeAdapter[AccessChange] = TypeAdapter(AccessChange)


def apply_and_record(db: Connection, ring: KeyRing, change: AccessChange) -> None:
    """Apply the change and add its row.

    Run the transaction by `commit`, which stores the object.
    """
    change.apply(db, ring)
    name = Name(records.last_number(db) + 1, new_id())
    sealed = ring.envelopes.seal("revocation", name.record_id, _CHANGE.dump_json(change))
    records.add_row(db, name, sealed, is_stored=False)


async def commit(
    store: Store, transaction: Callable[[Connection], T], *, must_store: bool = True
) -> T:
    """Run a transaction, and store its revocations.

    Clear `must_store` where an error would cost the caller a reply that comes only once.
    """
    result, has_revoked = await store.catalogue.write(partial(_watching, transaction))
    if has_revoked:
        try:
            await store.on_thread(store.store_revocations)
        except UnavailableError:
            if must_store:
                raise
    return result


def commit_now(store: Store, transaction: Callable[[Connection], T]) -> T:
    result = store.catalogue.write_now(transaction)
    store.store_revocations()
    return result


def decode(ring: KeyRing, name: Name, sealed: bytes) -> AccessChange:
    return _CHANGE.validate_json(ring.envelopes.open("revocation", name.record_id, sealed))


def _watching(transaction: Callable[[Connection], T], db: Connection) -> tuple[T, bool]:
    before = records.last_number(db)
    return transaction(db), records.last_number(db) != before
