"""Makes a catalogue from the store alone: its newest snapshot, and the manifests beyond that."""

import contextlib
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from app.db import dump, migrate
from app.db.catalogue import Catalogue
from app.db.sqlite import Sqlite
from app.maintenance import catalogue_check, inventory, startup, verification
from app.maintenance.progress import Progress
from app.maintenance.recovery import lineage, reconcile, restore
from app.maintenance.recovery.reconcile import Basis, Outcome
from app.maintenance.replay import Replayed, replay
from app.runtime.settings import Settings
from app.store import snapshots
from app.store.snapshots import Head
from app.vault import master
from app.vault.keyring import KeyRing
from app.vault.vault import Vault


class Rebuilt(NamedTuple):
    catalogue: Catalogue
    folder: Path
    snapshot: Head | None
    outcome: Outcome
    replayed: Replayed


@contextlib.contextmanager
def in_scratch(
    vault: Vault, parent: Path, progress: Progress, *, is_served: bool
) -> Iterator[Rebuilt]:
    """A catalogue that lasts for the block, in a folder under `parent`. The store is only read."""
    head, passed_over = restore.newest_sound(vault, progress)
    with (
        tempfile.TemporaryDirectory(prefix=".scratch-", dir=parent) as folder,
        contextlib.closing(Catalogue(Sqlite(Path(folder, "catalogue")))) as catalogue,
    ):
        if head is None:
            catalogue.write_now(partial(startup.begin_catalogue, vault.ring))
            catalogue.write_now(lineage.disown_all)
        else:
            catalogue.write_now(lambda db: restore.load(db, vault, head))
        try:
            replayed = replay(catalogue, vault)
        except OSError as error:
            if is_served:
                raise
            progress.tell(f"Moves and restored versions are left out: {error}")
            replayed = Replayed()
        outcome = _adopt(catalogue, vault, progress, _basis(head, passed_over), is_served=is_served)
        outcome.damaged += passed_over
        yield Rebuilt(catalogue, Path(folder), head, outcome, replayed)


def _basis(head: Head | None, passed_over: int) -> Basis:
    if head is not None and head.is_run:
        return Basis.OLDER_RUN if passed_over else Basis.RUN
    return Basis.UNRECORDED if head is not None and head.kind is None else Basis.RECORDED


def _adopt(
    catalogue: Catalogue, vault: Vault, progress: Progress, basis: Basis, *, is_served: bool
) -> Outcome:
    outcome = reconcile.adopt(catalogue, vault, progress, basis, is_served=is_served)
    for note in outcome.notes:
        progress.found(note)
    outcome.damaged += catalogue_check.report(catalogue, vault, progress)
    return outcome


def _report_lost(catalogue: Catalogue, vault: Vault, outcome: Outcome, progress: Progress) -> None:
    with verification.cpu_alone() as cpu:
        for version_id in outcome.lost:
            if damage := verification.damage_in(vault, cpu, version_id):
                name = inventory.label(catalogue, vault.ring, version_id)
                progress.found(f"damaged: {name}: {damage.detail}")
                outcome.damaged += 1


def rebuild(settings: Settings, progress: Progress) -> tuple[Head | None, Outcome]:
    with startup.starting(settings) as (objects, catalogue), contextlib.closing(catalogue):
        startup.require_no_catalogue(catalogue)
        vault = Vault(objects, master.unlock_newest(objects, settings).ring)
        with (
            startup.lock_exclusively(catalogue),
            in_scratch(vault, settings.data, progress, is_served=True) as scratch,
        ):
            _report_access(scratch.replayed, scratch.outcome, progress)
            _report_lost(scratch.catalogue, vault, scratch.outcome, progress)
            if scratch.snapshot is not None and scratch.snapshot.is_run:
                # The backup is a store from now on.
                scratch.catalogue.read_now(partial(snapshots.take, vault))
            copy_catalogue(scratch.catalogue, catalogue, vault.ring)
            return scratch.snapshot, scratch.outcome


def catch_up(settings: Settings, progress: Progress) -> Outcome:
    """Keep the catalogue, an old copy perhaps, and add what it lacks."""
    with startup.open_store(settings, is_old_copy=True) as store:
        vault = store.vault
    with (
        startup.starting(settings) as (_, catalogue),
        contextlib.closing(catalogue),
        startup.lock_exclusively(catalogue),
    ):
        replayed = replay(catalogue, vault)
        outcome = _adopt(catalogue, vault, progress, Basis.RECORDED, is_served=True)
        _report_lost(catalogue, vault, outcome, progress)
        _report_access(replayed, outcome, progress)
        catalogue.read_now(partial(snapshots.take, vault))
        return outcome


def _report_access(replayed: Replayed, outcome: Outcome, progress: Progress) -> None:
    for line in outcome.ended_links:
        progress.found(line)
    restore.report(replayed, progress)
    outcome.new_accounts += replayed.new_accounts
    outcome.revocations = replayed.applied
    outcome.damaged += len(replayed.damaged)


def copy_catalogue(source: Catalogue, target: Catalogue, ring: KeyRing) -> None:
    """Copy the catalogue in one transaction, so the target is either whole or empty."""
    startup.make_private(target)
    source.read_now(
        lambda old: target.write_now(
            lambda new: dump.load(new, ring, migrate.revision(old) or "", dump.parts(old))
        )
    )
