"""Seals again, under the newest root key, whatever an older one sealed. No blob is touched."""

from functools import partial

from sqlalchemy import Connection, LargeBinary, func, select, tuple_, update

from app.db import locks
from app.db.access_rows import AnyRow
from app.db.locks import Lock
from app.maintenance import inventory, verification
from app.maintenance.progress import Progress, in_parallel
from app.maintenance.sealed_columns import SEALED, Sealed
from app.runtime.errors import DamagedError
from app.store import revocation_records
from app.store.store import Store
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing
from app.vault.vault import MissingError


def manifests(store: Store, lease: Lock, progress: Progress) -> int:
    """Reseal every manifest, even those that the catalogue lacks. Returns how many are damaged."""

    def reseal(version_id: bytes) -> DamagedError | None:
        lease.check()
        try:
            with (
                store.locks.wait_for(locks.making(version_id)),
                store.locks.wait_for(locks.rewriting(version_id)),
                verification.bad_sectors_as_damage(version_id),
            ):
                store.vault.reseal_manifest(version_id)
        except MissingError:
            pass  # The version's upload was refused meanwhile.
        except DamagedError as error:
            return error
        return None

    ids, damaged = list(store.vault.manifest_ids()), 0
    progress.begin("Resealing manifests", len(ids))
    for version_id, problem in in_parallel(reseal, ids):
        if problem is not None:
            name = inventory.label(store.catalogue, store.vault.ring, version_id)
            progress.found(f"damaged: {name}: {problem.detail}")
            damaged += 1
        progress.advance()
    return damaged


def catalogue(store: Store, progress: Progress) -> int:
    """Reseal the catalogue's records, and return how many are damaged."""
    ring, damaged = store.vault.ring, 0
    stale = {
        sealed: func.substr(sealed.column, 2, 4, type_=LargeBinary) != ring.generation.to_bytes(4)
        for sealed in SEALED
    }
    counts = [select(func.count()).where(which) for which in stale.values()]
    total = store.catalogue.read_now(lambda db: sum(db.scalar(count) or 0 for count in counts))
    progress.begin("Resealing names", total)
    for sealed, which in stale.items():
        for page in sealed.pages(store.catalogue, which):
            for row in store.catalogue.write_now(partial(_reseal_rows, ring, sealed, page)):
                progress.found(f"damaged: {sealed.about_damage(row)}")
                damaged += 1
            progress.advance(len(page))
    revocation_records.copy_to(store.catalogue, store.vault, recheck=True)
    return damaged


def _reseal_rows(ring: KeyRing, sealed: Sealed, page: list[AnyRow], db: Connection) -> list[AnyRow]:
    """A row that has changed since it was read is under the new key already."""
    damaged = []
    for row in page:
        old, record_id = row._mapping[sealed.column], sealed.record_id(row)
        try:
            plaintext = ring.envelopes.open(sealed.purpose, record_id, old)
        except EnvelopeError:
            damaged.append(row)
            continue
        unchanged = (tuple_(*sealed.key) == sealed.key_of(row)) & (sealed.column == old)
        new = ring.envelopes.seal(sealed.purpose, record_id, plaintext)
        db.execute(update(sealed.column.table).where(unchanged).values({sealed.column: new}))
    return damaged
