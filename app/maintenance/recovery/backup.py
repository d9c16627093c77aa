"""A backup is a store of its own: the ring, the versions' objects, and a snapshot for each run.

The lease keeps every object of the snapshot's moment in the store while it is copied. The snapshot
is committed last, so each one in a backup is complete.
"""

import contextlib
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.db import dump, locks, migrate
from app.db.schema import versions
from app.maintenance import catalogue_check, inventory, verification
from app.maintenance.progress import Progress, in_parallel
from app.maintenance.recovery import backup_place, lineage
from app.runtime.errors import DamagedError, DiskFullError, StartError, UndeletableError
from app.runtime.settings import Settings
from app.store import backends, revocation_records, snapshots
from app.store.store import Store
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


def back_up(
    store: Store,
    place: str,
    progress: Progress,
    *,
    recheck: bool,
    prune: bool,
    abandon: str | None = None,
) -> Summary:
    """`abandon` is the last of the runs that may be pruned though another catalogue made them."""
    objects = backup_place.checked(place, store.settings)
    earlier = snapshots.names(objects)
    if abandon is not None and not (prune and abandon in earlier):
        raise StartError("--abandon needs --prune, and a run that `restore --list` shows there.")
    with take_lease(store, progress) as lease, verification.cpu_alone() as cpu:
        backup = Vault(objects, store.vault.ring)
        _require_no_store(backup, earlier)
        _copy_ring(store, objects)
        objects.remove_dead_drafts()
        backup = Vault(objects, store.vault.ring)

        def snapshot(db: Connection) -> tuple[list[bytes], set[bytes], str, Draft]:
            ids, large = list(db.scalars(select(versions.c.id))), verification.of_several_frames(db)
            revision = migrate.revision(db) or ""
            return (
                ids,
                large,
                *snapshots.write(backup, "backup", revision, dump.parts(db, without=["changes"])),
            )

        ids, large, name, draft = store.catalogue.read_now(snapshot)
        try:
            damaged = catalogue_check.report(store.catalogue, store.vault, progress)
            to_check = _incomplete(store.vault.objects, objects, large)
            if recheck:
                to_check.update(ids)
            copied, bad_files = _copy_versions(store, backup, cpu, ids, to_check, progress)
            damaged += bad_files
            revocation_records.copy_to(store.catalogue, backup, recheck=recheck)
            with contextlib.suppress(DiskFullError):  # A full disk must not stop a backup.
                store.catalogue.write_now(lambda db: lineage.add(db, name))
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
        damaged_earlier = _recheck(store, backup, cpu, earlier, ids, progress) if recheck else 0
        if prune and damaged:
            progress.tell("Nothing is pruned while anything is damaged.")
        elif prune and damaged_earlier:
            progress.tell("Nothing is pruned. To drop the damaged runs, leave out --recheck.")
        elif prune:
            _prune(store, backup, name, set(ids), abandon)
        elif lineage.foreign(store.catalogue, backup, earlier[:1]):
            progress.tell(
                f"This catalogue doesn't descend from the run before, {earlier[0]}. A restore "
                "will take this run, which may lack files of that one."
            )
    return Summary(name, len(ids), copied, damaged + damaged_earlier)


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


def _require_no_store(place: Vault, names: list[str]) -> None:
    """Refuse another copy's store as the place. In a bucket only its snapshots show what it is."""
    with contextlib.suppress(DamagedError):
        if names and snapshots.peek(place, names[0]).kind == "store":
            raise StartError(
                f"{place.objects.where} holds a store, and no backup. Choose an empty place. "
                "Nothing was changed."
            )


def _copy_ring(store: Store, target: ObjectStore) -> None:
    """Copy the newest ring, unless the backup has a root key that this store lacks."""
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
    store: Store,
    backup: Vault,
    cpu: Scheduler,
    ids: list[bytes],
    to_check: set[bytes],
    progress: Progress,
) -> tuple[int, int]:
    """A version that the backup has is checked only if it is in `to_check` or is suspect."""
    suspect = set(backup.objects.keys(_SUSPECT))
    present = set(backup.manifest_ids())

    def copy_if_needed(version_id: bytes) -> DamagedError | bool:
        """Give whether the version was copied, or else its damage."""
        marker = f"{_SUSPECT}/{version_id.hex()}"
        if version_id in present:
            is_trusted = version_id not in to_check
            if marker not in suspect and (
                is_trusted or verification.is_sound(backup, cpu, version_id)
            ):
                return False
            if damage := verification.damage_in(store.vault, cpu, version_id):
                return damage  # The two copies may be damaged in different parts.
        problem = verification.copy(
            store.vault, backup, cpu, version_id, lambda: backup.objects.put(marker, b"")
        )
        if problem is None and marker in suspect:
            backup.objects.delete(marker)
        return problem or True

    copied = damaged = 0
    progress.begin("Copying files", len(ids))
    for version_id, outcome in in_parallel(copy_if_needed, ids):
        if isinstance(outcome, DamagedError):
            name = inventory.label(store.catalogue, store.vault.ring, version_id)
            progress.found(f"damaged: {name}: {outcome.detail}")
            damaged += 1
        copied += outcome is True
        progress.advance()
    return copied, damaged


def _recheck(
    store: Store,
    backup: Vault,
    cpu: Scheduler,
    runs: list[str],
    checked: list[bytes],
    progress: Progress,
) -> int:
    """Check the earlier runs' snapshots, and the versions that only they list. Count the damage."""
    damaged, last_run_of = 0, dict[bytes, str]()
    for run in reversed(runs):
        try:
            last_run_of |= dict.fromkeys(snapshots.version_ids(backup, run), run)
        except DamagedError as error:
            progress.found(f"damaged: {error.detail}")
            damaged += 1
    for version_id in checked:
        last_run_of.pop(version_id, None)

    def check_and_mend(version_id: bytes) -> DamagedError | None:
        damage = verification.damage_in(backup, cpu, version_id)
        if damage and verification.is_sound(store.vault, cpu, version_id):
            return verification.copy(store.vault, backup, cpu, version_id)
        return damage

    progress.begin("Checking earlier runs", len(last_run_of))
    for version_id, damage in in_parallel(check_and_mend, last_run_of):
        if damage is not None:
            name = f"version {version_id.hex()}"
            with contextlib.suppress(DamagedError, OSError):
                name = backup.manifest(version_id).contents.path
            run = last_run_of[version_id]
            progress.found(f"damaged: {name} (last in the run {run}): {damage.detail}")
            damaged += 1
        progress.advance()
    return damaged


def _incomplete(source: ObjectStore, target: ObjectStore, large: set[bytes]) -> set[bytes]:
    """The versions of which the backup lacks a blob, found a shard at a time to bound the memory.

    A blob is lacking if only the store has it, or if a `large` version has none at all.
    """
    found, without_blobs = set[bytes](), set(large)
    for shard in {key.split("/")[1] for key in target.keys("manifests")}:
        with contextlib.suppress(OSError):  # Scrub and --recheck name what can't be read.
            theirs = {*target.keys(f"blobs/{shard}")}
            without_blobs.difference_update(map(version_of, theirs))
            found.update(filter(None, map(version_of, {*source.keys(f"blobs/{shard}")} - theirs)))
    return found | without_blobs


def _prune(store: Store, backup: Vault, run: str, needed: set[bytes], abandon: str | None) -> None:
    others = [name for name in snapshots.names(backup.objects) if name != run]
    in_question = [name for name in others if abandon is None or name > abandon]
    if foreign := lineage.foreign(store.catalogue, backup, in_question):
        raise StartError(
            f"The backup {run} is made, but nothing is pruned: this catalogue doesn't descend "
            f"from the run {foreign[0]}, which may hold the only copy of some files. If this is "
            "a second copy of an installation, give it a backup place of its own, and back up "
            "the live one again. If you have gone back to an earlier state, or the other copy is "
            f"of no more use, add --abandon {foreign[0]} once."
        )
    for name in others:
        backup.objects.delete(snapshots.key_of(name))
    with contextlib.suppress(DiskFullError):
        store.catalogue.write_now(lambda db: lineage.remove(db, set(others)))
    for version_id in {version_of(key) for key in backup.objects.keys("")} - needed:
        if version_id is not None:
            backup.delete(version_id)
    backup.objects.delete_under(_SUSPECT)
