"""Keeps every change that ends access in the store, so that no older catalogue can undo it.

A revocation gets its row in the transaction that makes the change, and its object right after. A
catalogue that lacks the row of an object is older than that change, whatever the clocks say, and so
the change is made again.
"""

import errno
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from app.errors import DiskFullError, StrongroomError, UnavailableError
from app.storage.access_changes import AccessChange
from app.storage.catalogue import Catalogue
from app.storage.schema import new_id, revocations
from app.storage.store import Store
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing
from app.vault.objects import ObjectStore
from app.vault.vault import Vault

T = TypeVar("T")

_KEY = re.compile(r"revocations/(\d{12})-([0-9a-f]{32})")
_CHANGE: TypeAdapter[AccessChange] = TypeAdapter(AccessChange)
_LAST = select(func.coalesce(func.max(revocations.c.number), 0))


class Name(NamedTuple):
    """The number gives the order. Two copies of a catalogue may give out the same one."""

    number: int
    id: bytes

    @property
    def key(self) -> str:
        return f"revocations/{self.number:012}-{self.id.hex()}"

    @property
    def record_id(self) -> bytes:
        return self.number.to_bytes(8) + self.id

    @property
    def row(self) -> ColumnElement[bool]:
        return (revocations.c.number == self.number) & (revocations.c.id == self.id)


class Replayed(NamedTuple):
    applied: int
    damaged: list[str]


def is_key(key: str) -> bool:
    return bool(_KEY.fullmatch(key))


def enact(db: Connection, ring: KeyRing, change: AccessChange) -> None:
    """Make the change and note it. Run the transaction by `commit`, which also stores it."""
    change.apply(db, ring)
    name = Name(db.execute(_LAST).scalar_one() + 1, new_id())
    _add_row(db, name, ring.envelopes.seal("revocation", name.record_id, _CHANGE.dump_json(change)))


async def commit(
    store: Store, transaction: Callable[[Connection], T], *, must_store: bool = True
) -> T:
    """Clear `must_store` where an error would cost the caller a reply that comes only once."""
    result, has_revoked = await store.catalogue.write(partial(_watching, transaction))
    if has_revoked:
        try:
            await store.on_thread(_store_or_explain, store)
        except UnavailableError:
            if must_store:
                raise
    return result


def commit_now(store: Store, transaction: Callable[[Connection], T]) -> T:
    result = store.catalogue.write_now(transaction)
    _store_or_explain(store)
    return result


def store_waiting(store: Store) -> None:
    """Give each new row its object. The janitor finishes what a crash or an outage left."""
    waiting = store.catalogue.read_now(lambda db: _rows(db, ~revocations.c.is_stored))
    for name, sealed in waiting.items():
        if _opened(store.vault.ring, name, sealed) is not None:
            store.vault.objects.put(name.key, sealed)
        store.catalogue.write_now(partial(_mark_stored, name))


def replay(catalogue: Catalogue, vault: Vault) -> Replayed:
    """Apply, in order, all that the store has and the catalogue lacks."""
    found, damaged = [], []
    for name in sorted(_names(vault.objects) - catalogue.read_now(_known)):
        if (sealed := _sound_copy(vault.ring, vault.objects, name)) is None:
            damaged.append(name.key)
        else:
            found.append((name, sealed))

    def apply(db: Connection) -> None:
        known = _known(db)  # Another server may be starting too.
        for name, sealed in found:
            if name not in known and (change := _opened(vault.ring, name, sealed)):
                change.apply(db, vault.ring)
                _add_row(db, name, sealed, is_stored=True)

    if found:
        catalogue.write_now(apply)
    return Replayed(len(found), damaged)


def copy_to(catalogue: Catalogue, vault: Vault, *, recheck: bool = False) -> list[str]:
    """Give a store or a backup those that it lacks, and return their keys.

    `recheck` also replaces those that differ.
    """
    present, written = _names(vault.objects), []
    for name, sealed in catalogue.read_now(_rows).items():
        is_there = name in present and (
            not recheck or _sound_copy(vault.ring, vault.objects, name) == sealed
        )
        if not is_there and _opened(vault.ring, name, sealed) is not None:
            vault.objects.put(name.key, sealed)
            written.append(name.key)
    return written


def copy_from(backup: Vault, vault: Vault) -> None:
    """A damaged one is copied too, so that its loss is seen."""
    for name in _names(backup.objects):
        if _sound_copy(vault.ring, vault.objects, name) is None:
            vault.objects.put(name.key, _sound_copy(vault.ring, backup.objects, name) or b"")


def unreadable(vault: Vault) -> list[str]:
    names = sorted(_names(vault.objects))
    return [name.key for name in names if _sound_copy(vault.ring, vault.objects, name) is None]


def about_damage(key: str) -> str:
    return (
        f"{key} is damaged, so access that it ended may be open. Go through the accounts, teams, "
        "tokens and links, then delete that object."
    )


def _watching(transaction: Callable[[Connection], T], db: Connection) -> tuple[T, bool]:
    before = db.scalar(_LAST)
    return transaction(db), db.scalar(_LAST) != before


def _store_or_explain(store: Store) -> None:
    try:
        try:
            store_waiting(store)
        except DiskFullError:
            store.reserve.release()
            store_waiting(store)
    except (OSError, StrongroomError) as error:
        raise UnavailableError(
            "The change is in force, but the store could not record it, so a rebuild would undo "
            "it. A running server keeps trying.",
            str(error),
        ) from None


def _rows(db: Connection, *which: ColumnElement[bool]) -> dict[Name, bytes]:
    rows = db.execute(select(revocations).where(*which).order_by(revocations.c.number))
    return {Name(row.number, row.id): row.sealed_record for row in rows}


def _known(db: Connection) -> set[Name]:
    return {Name(*row) for row in db.execute(select(*revocations.c["number", "id"]))}


def _add_row(db: Connection, name: Name, sealed: bytes, *, is_stored: bool = False) -> None:
    db.execute(
        insert(revocations).values(sealed_record=sealed, is_stored=is_stored, **name._asdict())
    )


def _mark_stored(name: Name, db: Connection) -> None:
    db.execute(update(revocations).where(name.row).values(is_stored=True))


def _names(objects: ObjectStore) -> set[Name]:
    found = (_KEY.fullmatch(key) for key in objects.keys("revocations"))
    return {Name(int(match[1]), bytes.fromhex(match[2])) for match in found if match}


def _sound_copy(ring: KeyRing, objects: ObjectStore, name: Name) -> bytes | None:
    try:
        sealed = objects.get(name.key)
    except OSError as error:
        if error.errno != errno.EIO and not isinstance(error, FileNotFoundError):
            raise
        return None
    return None if _opened(ring, name, sealed) is None else sealed


def _opened(ring: KeyRing, name: Name, sealed: bytes) -> AccessChange | None:
    try:
        return _CHANGE.validate_json(ring.envelopes.open("revocation", name.record_id, sealed))
    except EnvelopeError:
        return None
