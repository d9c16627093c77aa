"""Revocations as sealed records: a row in the catalogue, and the same bytes as an object."""

import errno
import re
from functools import partial
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from app.db.catalogue import Catalogue
from app.db.reserve import Reserve
from app.db.schema import revocations
from app.runtime.errors import DiskFullError, StrongroomError, UnavailableError
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing
from app.vault.objects import ObjectStore
from app.vault.vault import Vault

_KEY = re.compile(r"revocations/(\d{12})-([0-9a-f]{32})")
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


def is_key(key: str) -> bool:
    return bool(_KEY.fullmatch(key))


def last_number(db: Connection) -> int:
    return int(db.execute(_LAST).scalar_one())


def add_row(db: Connection, name: Name, sealed: bytes, *, is_stored: bool) -> None:
    db.execute(
        insert(revocations).values(sealed_record=sealed, is_stored=is_stored, **name._asdict())
    )


def in_catalogue(db: Connection) -> set[Name]:
    return {Name(*row) for row in db.execute(select(*revocations.c["number", "id"]))}


def in_store(objects: ObjectStore) -> set[Name]:
    found = (_KEY.fullmatch(key) for key in objects.keys("revocations"))
    return {Name(int(match[1]), bytes.fromhex(match[2])) for match in found if match}


def opened(ring: KeyRing, name: Name, sealed: bytes) -> bytes | None:
    try:
        return ring.envelopes.open("revocation", name.record_id, sealed)
    except EnvelopeError:
        return None


def sound_copy(ring: KeyRing, objects: ObjectStore, name: Name) -> bytes | None:
    try:
        sealed = objects.get(name.key)
    except OSError as error:
        if error.errno != errno.EIO and not isinstance(error, FileNotFoundError):
            raise
        return None
    return None if opened(ring, name, sealed) is None else sealed


def store_waiting(catalogue: Catalogue, vault: Vault) -> None:
    """Give each new row its object. The clean-up finishes what a crash or an outage left."""
    waiting = catalogue.read_now(lambda db: rows(db, ~revocations.c.is_stored))
    for name, sealed in waiting.items():
        if opened(vault.ring, name, sealed) is not None:
            vault.objects.put(name.key, sealed)
        catalogue.write_now(partial(_mark_stored, name))


def store_or_explain(catalogue: Catalogue, vault: Vault, reserve: Reserve) -> None:
    """`store_waiting`, for someone who has just made such a change and waits for the answer."""
    try:
        try:
            store_waiting(catalogue, vault)
        except DiskFullError:
            reserve.release()
            store_waiting(catalogue, vault)
    except (OSError, StrongroomError) as error:
        raise UnavailableError(
            "The change is in force, but the store could not record it, so a rebuild would undo "
            "it. A running server keeps trying.",
            str(error),
        ) from None


def copy_to(catalogue: Catalogue, vault: Vault, *, recheck: bool = False) -> list[str]:
    """Give a store or a backup the revocations that it lacks, and return their keys.

    `recheck` also replaces those that differ.
    """
    present, written = in_store(vault.objects), []
    for name, sealed in catalogue.read_now(rows).items():
        is_there = name in present and (
            not recheck or sound_copy(vault.ring, vault.objects, name) == sealed
        )
        if not is_there and opened(vault.ring, name, sealed) is not None:
            vault.objects.put(name.key, sealed)
            written.append(name.key)
    return written


def copy_from(backup: Vault, vault: Vault) -> None:
    """Copy a backup's revocations. A damaged one leaves an empty object, so its loss is seen."""
    for name in in_store(backup.objects):
        if sound_copy(vault.ring, vault.objects, name) is None:
            vault.objects.put(name.key, sound_copy(vault.ring, backup.objects, name) or b"")


def unreadable(vault: Vault) -> list[str]:
    names = sorted(in_store(vault.objects))
    return [name.key for name in names if sound_copy(vault.ring, vault.objects, name) is None]


def about_damage(key: str) -> str:
    return (
        f"{key} is damaged, so access that it ended may be open. Delete that object, and then go "
        "through the accounts, teams, tokens and links."
    )


def rows(db: Connection, *which: ColumnElement[bool]) -> dict[Name, bytes]:
    rows = db.execute(select(revocations).where(*which).order_by(revocations.c.number))
    return {Name(row.number, row.id): row.sealed_record for row in rows}


def _mark_stored(name: Name, db: Connection) -> None:
    this = (revocations.c.number == name.number) & (revocations.c.id == name.id)
    db.execute(update(revocations).where(this).values(is_stored=True))
