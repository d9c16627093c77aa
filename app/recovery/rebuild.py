"""Makes a catalogue from the store alone: its newest snapshot, and the manifests beyond that."""

import contextlib
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from app.recovery import adopting, restore
from app.recovery.adopting import Outcome
from app.recovery.progress import Progress
from app.settings import Settings
from app.storage import dump, migrate, snapshots, startup
from app.storage.catalogue import Catalogue
from app.storage.snapshots import Head
from app.storage.sqlite import Sqlite
from app.vault import master
from app.vault.keyring import KeyRing
from app.vault.vault import Vault


class Rebuilt(NamedTuple):
    catalogue: Catalogue
    folder: Path
    snapshot: Head | None
    outcome: Outcome


@contextlib.contextmanager
def in_scratch(vault: Vault, parent: Path, progress: Progress) -> Iterator[Rebuilt]:
    """A catalogue that lasts for the block, in a folder under `parent`. The store is only read."""
    head, passed_over = restore.newest_sound(vault, progress)
    with (
        tempfile.TemporaryDirectory(prefix=".scratch-", dir=parent) as folder,
        contextlib.closing(Catalogue(Sqlite(Path(folder, "catalogue")))) as catalogue,
    ):
        if head is None:
            catalogue.write_now(partial(startup.begin_catalogue, vault.ring))
        else:
            catalogue.write_now(lambda db: restore.load(db, vault, head))
        outcome = adopting.adopt(catalogue, vault, progress, forget=True)
        outcome.damaged += passed_over
        for name in outcome.gone:
            progress.found(f"gone: {name}: deleted for good since the snapshot, or lost.")
        yield Rebuilt(catalogue, Path(folder), head, outcome)


def rebuild(settings: Settings, progress: Progress) -> tuple[Head | None, Outcome]:
    with startup.starting(settings) as (objects, catalogue), contextlib.closing(catalogue):
        startup.require_no_catalogue(catalogue)
        vault = Vault(objects, master.unlock_newest(objects, settings).ring)
        with startup.alone(catalogue), in_scratch(vault, settings.data, progress) as scratch:
            _revoke_again(scratch.catalogue, vault, scratch.outcome, progress)
            copy_catalogue(scratch.catalogue, catalogue, vault.ring)
            return scratch.snapshot, scratch.outcome


def catch_up(settings: Settings, progress: Progress) -> Outcome:
    """Keep the catalogue, an old copy perhaps, and add what it lacks."""
    with startup.open_store(settings, trust_unsealed=True) as store:
        vault = store.vault
    with (
        startup.starting(settings) as (_, catalogue),
        contextlib.closing(catalogue),
        startup.alone(catalogue),
    ):
        outcome = adopting.adopt(catalogue, vault, progress, forget=False)
        _revoke_again(catalogue, vault, outcome, progress)
        catalogue.read_now(partial(snapshots.take, vault))
        return outcome


def _revoke_again(catalogue: Catalogue, vault: Vault, outcome: Outcome, progress: Progress) -> None:
    replayed = restore.revoke_again(catalogue, vault, progress)
    outcome.revocations = replayed.applied
    outcome.damaged += len(replayed.damaged)


def copy_catalogue(source: Catalogue, target: Catalogue, ring: KeyRing) -> None:
    """In one transaction, so the target is either whole or empty."""
    startup.make_private(target)
    source.read_now(
        lambda old: target.write_now(
            lambda new: dump.load(new, ring, migrate.revision(old) or "", dump.parts(old))
        )
    )
