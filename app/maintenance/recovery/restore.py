"""Brings a backup back, into any database and object store. The catalogue comes last."""

from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from app.db import dump, spaces, upload_rows
from app.db.schema import uploads
from app.fs import retention
from app.maintenance import catalogue_check, inventory, startup, verification
from app.maintenance.progress import Progress, in_parallel
from app.maintenance.recovery import lineage
from app.maintenance.recovery.backup import open_backup
from app.maintenance.replay import Replayed, replay
from app.runtime.errors import DamagedError, StartError
from app.runtime.settings import Settings
from app.store import backends, deletions, places, revocation_records, snapshots
from app.store.snapshots import Head
from app.vault import master, rings
from app.vault.vault import Vault


class Summary(NamedTuple):
    snapshot: Head
    versions: int
    damaged: int
    revocations: int
    new_accounts: list[str]
    had_store: bool
    """Whether the place held what was left of the store, with its later revocations."""


def restore(settings: Settings, place: str, snapshot: str | None, progress: Progress) -> Summary:
    with startup.starting(settings) as (objects, catalogue), closing(catalogue):
        try:
            startup.require_no_catalogue(catalogue)
        except StartError as refusal:
            raise StartError(f"{refusal} To bring back one folder, use --path.") from None
        # What is left of the same store is kept, with its ring, which may be newer.
        own = master.unlock_newest(objects, settings).ring if rings.newest(objects) else None
        backup, sealed_ring = open_backup(place, settings, own)
        if own is not None and backup.ring is not own:
            raise StartError(f"{objects.where} holds another store. Name an empty place.")
        head, passed_over = choose_run(backup, snapshot, place, progress)
        with startup.lock_exclusively(catalogue):
            backends.make_place(objects)
            vault, ids = Vault(objects, backup.ring), snapshots.version_ids(backup, head.name)
            problems = _copy_versions(backup, vault, ids, progress)
            # Revocations come before the catalogue, so that a server applies them after a kill.
            revocation_records.copy_from(backup, vault)
            if own is None:
                rings.add(objects, sealed_ring)
            startup.make_private(catalogue)
            catalogue.write_now(lambda db: load(db, backup, head))
            replayed = replay(catalogue, vault)
            report(replayed, progress)
            catalogue.read_now(lambda db: snapshots.take(vault, db))
            deletions.drop_all(objects)  # The versions that they name may be back.
        damaged = catalogue_check.report(catalogue, vault, progress)
        for version_id, problem in problems.items():
            name = inventory.label(catalogue, vault.ring, version_id)
            progress.found(f"damaged: {name}: {problem.detail}")
    damaged += len(problems) + passed_over + len(replayed.damaged)
    return Summary(
        head, len(ids), damaged, replayed.applied, replayed.new_accounts, own is not None
    )


def report(replayed: Replayed, progress: Progress) -> None:
    for line in (*replayed.notes, *replayed.ended_links):
        progress.found(line)
    for key in replayed.damaged:
        progress.found(f"damaged: {revocation_records.about_damage(key)}")


def choose_run(backup: Vault, name: str | None, place: str, progress: Progress) -> tuple[Head, int]:
    """The named run or the last sound one, and how many damaged ones were passed over."""
    where = backup.objects.where
    if name is not None and name not in snapshots.names(backup.objects):
        raise StartError(f"{where} has no snapshot {name}. See `strongroom restore --list`.")
    head, passed_over = (
        (snapshots.check(backup, name), 0) if name else newest_sound(backup, progress)
    )
    if head is None:
        raise StartError(
            f"No backup into {where} was finished. `strongroom recover` can read what it holds."
        )
    _require_run(backup, head, place)
    return head, passed_over


def _require_run(backup: Vault, head: Head, place: str) -> None:
    """Refuse a store's own snapshot, since it leaves out the files that came after it."""
    if head.is_run:
        return
    folder = places.of_backup(place)
    if head.kind is None and not (isinstance(folder, Path) and places.is_data_folder(folder)):
        # A run whose audit log is empty looks the same. It will do if no file is left out.
        unlisted = set(backup.manifest_ids())
        for name in snapshots.names(backup.objects):
            with suppress(DamagedError):
                unlisted.difference_update(snapshots.version_ids(backup, name))
        if not unlisted:
            return
    raise StartError(
        f"{backup.objects.where} is a store, or a copy of one, and no backup: a restore would "
        "leave out what came after its snapshot. Put it in the data folder's place, and run "
        "`strongroom rebuild --keep`, or `strongroom rebuild` if it has no catalogue."
    )


def newest_sound(vault: Vault, progress: Progress) -> tuple[Head | None, int]:
    """The newest sound snapshot, and how many newer ones are damaged."""
    names = snapshots.names(vault.objects)
    for passed_over, name in enumerate(names):
        try:
            return snapshots.check(vault, name), passed_over
        except DamagedError as error:
            progress.found(f"damaged: {error.detail} It is passed over.")
    return None, len(names)


def load(db: Connection, vault: Vault, head: Head) -> None:
    """Unfinished uploads are dropped, since their pieces have changed since, or were not copied."""
    dump.load(db, vault.ring, head.revision, snapshots.parts(vault, head.name))
    upload_rows.drop(db, ~uploads.c.finished)
    retention.start_afresh(db, vault.ring)
    spaces.restart_logs(db)
    lineage.begin_at(db, head)


def _copy_versions(
    backup: Vault, vault: Vault, ids: list[bytes], progress: Progress
) -> dict[bytes, DamagedError]:
    present, problems = set(vault.manifest_ids()), {}

    def bring(version_id: bytes) -> DamagedError | None:
        if version_id in present:
            if verification.is_sound(vault, cpu, version_id):
                return None
            if damage := verification.damage_in(backup, cpu, version_id):
                return damage  # The two copies may be damaged in different parts.
        return verification.copy(backup, vault, cpu, version_id)

    progress.begin("Copying files", len(ids))
    with verification.cpu_alone() as cpu:
        for version_id, problem in in_parallel(bring, ids):
            if problem is not None:
                problems[version_id] = problem
            progress.advance()
    return problems
