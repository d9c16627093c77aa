"""A backup is a store of its own: the ring, the versions' objects, and a snapshot for each run.

The lease keeps every object of the snapshot's moment in the store while it is copied. The snapshot
is committed last, so each one in a backup is complete.
"""

import contextlib
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.db import dump, locks, migrate
from app.db.schema import versions
from app.maintenance import catalogue_check, inventory, outcomes, verification
from app.maintenance.progress import Progress, in_parallel
from app.maintenance.recovery import backup_place, lineage, pruning
from app.maintenance.recovery.keep_rules import KeepRules
from app.maintenance.recovery.pruning import SUSPECT
from app.runtime.errors import (
    DamagedError,
    DiskFullError,
    StartError,
    StrongroomError,
    UndeletableError,
)
from app.runtime.settings import Settings
from app.store import backends, revocation_records, snapshots
from app.store.store import Store
from app.vault import master, rings
from app.vault.keyring import Header, KeyRing
from app.vault.objects import Draft, ObjectStore
from app.vault.vault import Vault, holds_files, version_of
from offload import Scheduler

_LAST_RUN_ONLY = KeepRules()


class Summary(NamedTuple):
    snapshot: str
    versions: int
    copied: int
    damaged: int
    pruned: int = 0
    problem: str | None = None
    """What went wrong after the run was made."""
    warning: str | None = None
    """What the operator should know, though nothing failed."""


def open_backup(place: str, settings: Settings, ring: KeyRing | None = None) -> tuple[Vault, bytes]:
    """The backup, and its sealed ring. Where `ring` opens all of it, no master key is needed."""
    objects = backup_place.objects_at(place, settings)
    if ring is not None and (header := _header(objects)) and ring.covers(header):
        return Vault(objects, ring), b""
    unlocked = master.unlock_newest(objects, settings)
    return Vault(objects, unlocked.ring), unlocked.sealed


def back_up(
    store: Store,
    place: str,
    progress: Progress,
    *,
    recheck: bool = False,
    prune: bool = False,
    rules: KeepRules = _LAST_RUN_ONLY,
    abandon: str | None = None,
    discreet: bool = False,
) -> Summary:
    """Make a run, prune, and note the outcome in the catalogue.

    `abandon` is the last of the runs that may be pruned though another catalogue made them. With
    `discreet`, findings hold ids and no names, and so may be logged.
    """
    place = backup_place.canonical(place, store.settings)
    if abandon is not None:
        abandon = abandon.strip().lower()
        runs = snapshots.names(backup_place.objects_at(place, store.settings))
        if not (prune and abandon in runs):
            raise StartError(
                "--abandon needs --prune or a --keep rule, and a run that `restore --list` shows."
            )
    try:
        objects = backup_place.checked(place, store.settings)
        with take_lease(store, progress) as lease:
            run = partial(
                _make_run, store, objects, lease, progress, recheck=recheck, discreet=discreet
            )
            try:
                done = run()
            except DiskFullError:
                backup = Vault(objects, store.vault.ring)
                met_damage = store.catalogue.read_now(partial(outcomes.met_damage, place=place))
                pruned = prune and pruning.make_room(
                    store, backup, lease, rules, abandon, met_damage=met_damage
                )
                if not pruned:
                    raise
                done = run()._replace(pruned=pruned)
            outcomes.note_backup(store, place, done.damaged)
            done = _tidy(store, objects, lease, done, progress, rules if prune else None, abandon)
    except DiskFullError:
        # A bucket's objects pass through the data folder.
        folder = store.settings.data if place.startswith("s3://") else place
        full = StartError(f"The disk of {folder} is full. Make room, or keep fewer runs.")
        outcomes.note_backup_problem(store, place, full.detail)
        raise full from None
    except (OSError, StrongroomError) as error:
        outcomes.note_backup_problem(store, place, outcomes.about(error))
        raise
    damage = "Damage was found. `strongroom backup --recheck` names what is damaged."
    trouble = damage if done.damaged else done.problem or done.warning
    outcomes.note_backup_problem(store, place, trouble)
    return done


def _make_run(
    store: Store,
    objects: ObjectStore,
    lease: locks.Lock,
    progress: Progress,
    *,
    recheck: bool,
    discreet: bool,
) -> Summary:
    earlier = snapshots.names(objects)
    with verification.cpu_alone() as cpu:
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

        def copy(also_check: list[bytes]) -> tuple[int, int]:
            to_check = _incomplete(store.vault.objects, objects, large).union(also_check)
            return _copy_versions(store, backup, cpu, ids, to_check, progress, discreet=discreet)

        ids, large, name, draft = store.catalogue.read_now(snapshot)
        try:
            damaged = catalogue_check.report(store.catalogue, store.vault, progress)
            copied, bad_files = copy(ids if recheck else [])
            revocation_records.copy_to(store.catalogue, backup, recheck=recheck)
            if not bad_files and _may_be_pruned_by_another(store, backup):
                again, bad_files = copy([])
                copied += again
            damaged += bad_files
            with contextlib.suppress(DiskFullError):  # A full disk must not stop a backup.
                store.catalogue.write_now(lambda db: lineage.add(db, name))
            lease.check()
            draft.commit()
        except BaseException:
            draft.abandon()
            raise
        snapshots.check(backup, name)
        if recheck:
            damaged += _recheck(store, backup, cpu, earlier, ids, progress)
    return Summary(name, len(ids), copied, damaged)


def _may_be_pruned_by_another(store: Store, backup: Vault) -> bool:
    """A second copy of the installation has its own lease, and prunes just after its run."""
    return bool(lineage.foreign(store.catalogue, backup, snapshots.names(backup.objects)[:1]))


def _tidy(
    store: Store,
    objects: ObjectStore,
    lease: locks.Lock,
    done: Summary,
    progress: Progress,
    rules: KeepRules | None,
    abandon: str | None,
) -> Summary:
    """Delete the old key ring, and prune if there are rules. The run stands whatever fails here."""
    backup = Vault(objects, store.vault.ring)
    try:
        rings.drop_older(objects)
    except UndeletableError as error:
        return done._replace(problem=f"The backup is made, but its old key ring stays. {error}")
    if rules is None:
        if before := lineage.foreign(store.catalogue, backup, snapshots.names(objects)[1:2]):
            warning = (
                f"This catalogue doesn't descend from the run before, {before[0]}. A restore "
                "will take this run, which may lack files of that one."
            )
            progress.tell(warning)
            return done._replace(warning=warning)
        return done
    if done.damaged:
        progress.tell(
            "Nothing is pruned while anything is damaged. If only earlier runs are, leave out "
            "--recheck to prune them."
        )
        return done
    try:
        pruned = pruning.prune(store, backup, lease, rules, done.snapshot, abandon)
        return done._replace(pruned=done.pruned + pruned)
    except StartError as refusal:
        problem = f"nothing is pruned: {refusal}"
    except (OSError, StrongroomError) as error:
        problem = f"pruning failed. {outcomes.about(error)}"
    return done._replace(problem=f"The backup {done.snapshot} is made, but {problem}")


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
    *,
    discreet: bool,
) -> tuple[int, int]:
    """A version that the backup has is checked only if it is in `to_check` or is suspect."""
    suspect = set(backup.objects.keys(SUSPECT))
    present = set(backup.manifest_ids())

    def copy_if_needed(version_id: bytes) -> DamagedError | bool:
        """Give whether the version was copied, or else its damage."""
        marker = f"{SUSPECT}/{version_id.hex()}"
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
            name = f"version {version_id.hex()}"
            if not discreet:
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
