"""Brings a backup back, into any database and object store. The catalogue comes last."""

import base64
from contextlib import closing
from typing import NamedTuple

from sqlalchemy import Connection

from app.errors import DamagedError, StartError
from app.recovery import checking, inventory
from app.recovery.backup import open_backup
from app.recovery.progress import Progress, side_by_side
from app.settings import Settings
from app.storage import backends, dump, resumable, snapshots, startup
from app.storage.catalogue import Catalogue
from app.storage.schema import uploads
from app.storage.snapshots import Head
from app.vault import master, rings
from app.vault.keyring import Header
from app.vault.objects import ObjectStore
from app.vault.vault import Vault


class Summary(NamedTuple):
    snapshot: Head
    versions: int
    damaged: int


def restore(settings: Settings, place: str, snapshot: str | None, progress: Progress) -> Summary:
    backup = open_backup(place, settings)
    if snapshot is not None and snapshot not in snapshots.names(backup.objects):
        raise StartError(f"{place} has no snapshot {snapshot}. See `strongroom restore --list`.")
    head = snapshots.check(backup, snapshot) if snapshot else newest_sound(backup, progress)
    if head is None:
        raise StartError(
            f"No backup into {place} was finished. `strongroom recover` can read what it holds."
        )
    with startup.starting(settings) as (objects, catalogue), closing(catalogue):
        require_no_catalogue(catalogue)
        vault = _target(backup, objects, settings)
        ids = _version_ids(backup, head.name)
        problems = _copy_versions(backup, vault, ids, progress)
        if rings.newest(objects) is None:
            rings.add(objects, rings.newest(backup.objects) or b"")
        startup.make_private(catalogue)
        catalogue.write_now(lambda db: load(db, backup, head))
        catalogue.read_now(lambda db: snapshots.take(vault, db))
        for version_id, problem in problems.items():
            name = inventory.label(catalogue, vault.ring, version_id)
            progress.found(f"damaged: {name}: {problem.detail}")
    return Summary(head, len(ids), len(problems))


def newest_sound(vault: Vault, progress: Progress) -> Head | None:
    for name in snapshots.names(vault.objects):
        try:
            return snapshots.check(vault, name)
        except (DamagedError, OSError):
            progress.found(f"damaged: The snapshot {name} can't be read, and is passed over.")
    return None


def load(db: Connection, vault: Vault, head: Head) -> None:
    """Unfinished uploads are dropped, since their pieces have changed since, or were not copied."""
    dump.load(db, head.revision, snapshots.parts(vault, head.name))
    resumable.drop(db, ~uploads.c.finished)


def require_no_catalogue(catalogue: Catalogue) -> None:
    if startup.store_described(catalogue) is not None:
        raise StartError(
            f"There is a catalogue in {catalogue.database.where}, which is never overwritten. Stop "
            "the server and move it aside (SQLite's -wal and -shm files too), or name an empty "
            "place. Nothing was changed."
        )


def _target(backup: Vault, objects: ObjectStore, settings: Settings) -> Vault:
    """What is left of the same store is kept, with its ring, which may be newer."""
    if rings.newest(objects) is None:
        backends.make_place(objects)
        return Vault(objects, backup.ring)
    ring = master.unlock_newest(objects, settings).ring
    if not ring.covers(Header.of(rings.newest(backup.objects) or b"")):
        raise StartError(f"{objects.where} holds another store. Name an empty place.")
    return Vault(objects, ring)


def _version_ids(backup: Vault, name: str) -> list[bytes]:
    parts = (part for part in snapshots.parts(backup, name) if part.table == "versions")
    return [base64.b64decode(row[part.columns.index("id")]) for part in parts for row in part.rows]


def _copy_versions(
    backup: Vault, vault: Vault, ids: list[bytes], progress: Progress
) -> dict[bytes, DamagedError]:
    present, problems = set(vault.manifest_ids()), {}

    def bring(version_id: bytes) -> DamagedError | None:
        if version_id in present:
            if checking.is_sound(vault, cpu, version_id):
                return None
            try:  # The two copies may be damaged in different parts.
                checking.check(backup, cpu, version_id)
            except DamagedError as error:
                return error
        return checking.copy(backup, vault, cpu, version_id)

    progress.begin("Copying files", len(ids))
    with checking.cpu_alone() as cpu:
        for version_id, problem in side_by_side(bring, ids):
            if problem is not None:
                problems[version_id] = problem
            progress.advance()
    return problems
