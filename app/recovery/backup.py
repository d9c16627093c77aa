"""A backup is a store of its own: the ring, the versions' objects, and a snapshot for each run.

The lease keeps every object of the snapshot's moment in the store while it is copied. The snapshot
is committed last, so each one in a backup is complete.
"""

import contextlib
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.errors import DamagedError, StartError, UndeletableError
from app.recovery import backup_place, checking, inventory
from app.recovery.progress import Progress, side_by_side
from app.settings import Settings
from app.storage import backends, dump, locks, migrate, revocation_records, snapshots
from app.storage.schema import versions
from app.storage.store import Store
from app.vault import master, rings
from app.vault.keyring import Header, KeyRing
from app.vault.objects import Draft, ObjectStore
from app.vault.vault import Vault, holds_files, version_of
from offload import Scheduler

_SUSPECT = "suspect"
"""A marker for each version that was damaged when it was copied. The next run tries it again."""


class Summary(NamedTuple):
    snapshot: str
    versions: int
    copied: int
    damaged: int


def open_backup(place: str, settings: Settings, ring: KeyRing | None = None) -> tuple[Vault, bytes]:
    """The backup, and its sealed ring. Where `ring` opens all of it, no master key is needed."""
    objects = backends.objects_at(place, settings)
    if ring is not None and (header := _header(objects)) and ring.covers(header):
        return Vault(objects, ring), b""
    unlocked = master.unlock_newest(objects, settings)
    return Vault(objects, unlocked.ring), unlocked.sealed


def back_up(store: Store, place: str, progress: Progress, *, recheck: bool, prune: bool) -> Summary:
    objects = backup_place.checked(place, store.settings)
    with take_lease(store, progress) as lease, checking.cpu_alone() as cpu:
        _copy_ring(store, objects)
        objects.remove_dead_drafts()
        backup = Vault(objects, store.vault.ring)

        def snapshot(db: Connection) -> tuple[list[bytes], str, Draft]:
            ids = list(db.scalars(select(versions.c.id)))
            return ids, *snapshots.write(backup, migrate.revision(db) or "", dump.parts(db))

        ids, name, draft = store.catalogue.read_now(snapshot)
        try:
            copied, damaged = _copy_versions(store, backup, cpu, ids, progress, recheck)
            revocation_records.copy_to(store.catalogue, backup, recheck=recheck)
            lease.check()
            draft.commit()
        except BaseException:
            draft.abandon()
            raise
        snapshots.check(backup, name)
        try:
            rings.drop_older(objects)
        except UndeletableError as error:
            raise StartError(f"The backup is made, but its old key ring stays. {error}") from None
        if prune and damaged:
            progress.tell("Nothing is pruned while files are damaged.")
        elif prune:
            _prune(backup, set(ids))
    return Summary(name, len(ids), copied, damaged)


def take_lease(store: Store, progress: Progress) -> locks.Lock:
    waiting = "Waiting for a backup, a rotation or a purge to end."
    return store.locks.wait_for(locks.LEASE, waiting=lambda: progress.tell(waiting))


def _header(objects: ObjectStore) -> Header | None:
    copies = rings.copies(objects)
    for header in Header.of_each(copies):
        return header
    if copies:
        raise StartError(f"The key ring in {objects.where} is damaged, or too new.")
    return None


def _copy_ring(store: Store, target: ObjectStore) -> None:
    """The newest ring opens all that earlier ones did, unless the two have gone separate ways."""
    store.keys.look()
    copies, theirs = rings.copies(store.vault.objects), _header(target)
    if len(set(copies)) != 1:
        raise StartError("The two copies of the store's key ring differ. Run this again.")
    if theirs is None and holds_files(target):
        raise StartError(f"{target.where} holds files but no key ring. Choose an empty place.")
    if theirs is not None and not store.vault.ring.covers(theirs):
        raise StartError(
            f"{target.where} is a backup of another store, or has a root key that this store "
            "lacks. Choose an empty place. Nothing was changed."
        )
    if rings.copies(target) != [copies[0]] * 2:
        backends.make_place(target)
        rings.add(target, copies[0])


def _copy_versions(
    store: Store, backup: Vault, cpu: Scheduler, ids: list[bytes], progress: Progress, recheck: bool
) -> tuple[int, int]:
    suspect = set(backup.objects.keys(_SUSPECT))
    present = set(backup.manifest_ids())
    incomplete = _incomplete(store.vault.objects, backup.objects)

    def bring(version_id: bytes) -> DamagedError | bool:
        """Whether it was copied."""
        marker = f"{_SUSPECT}/{version_id.hex()}"
        if version_id in present:
            is_trusted = not recheck and version_id not in incomplete
            if marker not in suspect and (is_trusted or checking.is_sound(backup, cpu, version_id)):
                return False
            if damage := checking.damage_in(store.vault, cpu, version_id):
                return damage  # The two copies may be damaged in different parts.
        problem = checking.copy(
            store.vault, backup, cpu, version_id, lambda: backup.objects.put(marker, b"")
        )
        if problem is None and marker in suspect:
            backup.objects.delete(marker)
        return problem or True

    copied = damaged = 0
    progress.begin("Copying files", len(ids))
    for version_id, outcome in side_by_side(bring, ids):
        if isinstance(outcome, DamagedError):
            name = inventory.label(store.catalogue, store.vault.ring, version_id)
            progress.found(f"damaged: {name}: {outcome.detail}")
            damaged += 1
        copied += outcome is True
        progress.advance()
    return copied, damaged


def _incomplete(source: ObjectStore, target: ObjectStore) -> set[bytes | None]:
    """The versions of which the backup lacks a blob. A shard at a time, to bound the memory."""
    found: set[bytes | None] = set()
    for shard in {key.split("/")[1] for key in target.keys("manifests")}:
        with contextlib.suppress(OSError):  # Scrub and --recheck name what can't be read.
            lacking = {*source.keys(f"blobs/{shard}")} - {*target.keys(f"blobs/{shard}")}
            found.update(map(version_of, lacking))
    return found


def _prune(backup: Vault, needed: set[bytes]) -> None:
    snapshots.keep_newest(backup.objects, 1)
    for version_id in {version_of(key) for key in backup.objects.keys("")} - needed:
        if version_id is not None:
            backup.delete(version_id)
    backup.objects.delete_under(_SUSPECT)
