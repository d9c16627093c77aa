"""Reads everything that is stored, checks it on the CPU, and finds what the catalogue lacks."""

import contextlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from sqlalchemy import Connection, select

from app.content.blob_reader import CrcError
from app.db import locks, spaces, totals, versions
from app.db.locks import InUseError
from app.db.schema import garbage, uploads
from app.db.schema import versions as version_rows
from app.db.versions import Version
from app.maintenance import catalogue_check, inventory, verification
from app.maintenance.progress import Progress, in_parallel
from app.runtime.errors import DamagedError, UnavailableError
from app.store import deletions, revocation_records, snapshots
from app.store.jobs import Result
from app.store.store import Store
from app.vault import intents, rings, thumbnails
from app.vault.keyring import Header
from app.vault.objects import exists
from app.vault.vault import Vault, damaged, manifest_key, version_of

_OTHER_OBJECTS = (rings, intents, snapshots, revocation_records, deletions)


@dataclass
class Summary:
    versions: int = 0
    bytes: int = 0
    damaged: int = 0
    repaired: int = 0
    unknown: int = 0


class Scrub:
    """One scrub. With `discreet`, its findings hold ids and no names, and so may be logged."""

    def __init__(
        self, store: Store, progress: Progress, backup: Vault | None = None, *, discreet: bool
    ) -> None:
        self._store = store
        self._progress = progress
        self._backup = backup
        self._discreet = discreet
        self._summary = Summary()

    def run(
        self, so_far: Result | None = None, note: Callable[[Result], None] = lambda _: None
    ) -> Result:
        """`note` gets a checkpoint now and then. Pass one as `so_far` to resume from it."""
        store = self._store
        shards = self._list_strays()
        so_far = so_far or {"shards": 0, "summary": {}}
        strays, self._summary = self._summary, Summary(**so_far["summary"])
        self._progress.begin("Checking files", inventory.count(store.catalogue))
        with verification.cpu_alone() as self._cpu:
            for shard in range(so_far["shards"], 256):  # Memory holds one shard's keys at a time.
                self._check_shard(bytes([shard]), has_objects=shard in shards)
                note({"shards": shard + 1, "summary": asdict(self._summary)})
        self._summary.damaged += strays.damaged
        self._summary.unknown += strays.unknown
        self._check_catalogue()
        self._check_revocations()
        self._check_ring()
        for name in snapshots.names(store.vault.objects):
            try:
                snapshots.check(store.vault, name)
            except DamagedError as error:
                if name in snapshots.names(store.vault.objects):
                    self._damage(error.detail)
        return asdict(self._summary)

    def _list_strays(self) -> set[int]:
        """Report the objects that aren't Strongroom's, and return the shards that hold versions."""
        objects, shards = self._store.vault.objects, set()
        try:
            for key in objects.keys(""):
                if (version_id := version_of(key)) is not None:
                    shards.add(version_id[0])
                elif thumbnails.is_key(key):
                    shards.add(thumbnails.shard_of(key))
                elif not any(each.is_key(key) for each in _OTHER_OBJECTS):
                    self._unknown(key)
        except OSError as error:
            self._damage(f"The store can't be listed: {error.strerror}.")
            return set()
        return shards

    def _check_shard(self, shard: bytes, *, has_objects: bool) -> None:
        objects, ids = self._store.vault.objects, version_rows.c.id
        folders = [f"{kind}/{shard.hex()}" for kind in ("manifests", "blobs") if has_objects]
        unclaimed = {key for folder in folders for key in objects.keys(folder)}
        listed = inventory.each(self._store.catalogue, ids.between(shard, shard + b"\xff" * 16))
        for version, outcome in in_parallel(self._check, listed):
            if isinstance(outcome, DamagedError):
                self._handle(version, outcome)
                outcome = [key for key in unclaimed if version_of(key) == version.id]
            elif version.fails_crc:
                self._note_crc(version, matches=True)
            unclaimed -= {manifest_key(version.id), *outcome}
            self._summary.versions += 1
            self._summary.bytes += version.size
            self._progress.advance()
        for key in sorted(unclaimed):
            self._report_if_unknown(key)
        if has_objects:
            with contextlib.suppress(OSError, UnavailableError):  # The next scrub tries again.
                self._store.vault.delete_orphaned_thumbnails(shard)

    def _check(self, version: Version) -> list[str] | DamagedError:
        """Check a version, and return its blobs' keys or its damage."""
        try:
            with self._store.locks.take(locks.reading(version.id), shared=True):
                manifest = verification.check(self._store.vault, self._cpu, version.id)
        except InUseError:
            return []  # The version is being deleted.
        except DamagedError as error:
            return error
        if (manifest.contents.file_id, manifest.size) != (version.file_id, version.size):
            return damaged(version.id, "its manifest and the catalogue disagree")
        return verification.blob_keys(manifest)

    def _handle(self, version: Version, error: DamagedError) -> None:
        store = self._store
        place = store.catalogue.read_now(partial(inventory.place_of, store.vault.ring, version.id))
        if place is None:
            return  # The version was deleted for good after it was listed.
        name = "" if self._discreet else f"{place}: "
        if self._repair(version):
            self._summary.repaired += 1
            self._progress.found(f"repaired: {name}{error.detail}")
            return
        self._damage(name + error.detail)
        if isinstance(error, CrcError):
            self._note_crc(version, matches=False)

    def _repair(self, version: Version) -> bool:
        """Repair a version from a sound copy in the backup.

        The lease keeps purges and rotations out.
        """
        store = self._store
        if self._backup is None or not verification.is_sound(self._backup, self._cpu, version.id):
            return False
        with store.locks.wait_for(locks.LEASE):
            verification.copy(self._backup, store.vault, self._cpu, version.id)
            if isinstance(self._check(version), DamagedError):
                return False
            store.vault.reseal_manifest(version.id)
        if version.fails_crc:
            self._note_crc(version, matches=True)
        return True

    def _note_crc(self, version: Version, *, matches: bool) -> None:
        self._store.catalogue.write_now(lambda db: versions.note_crc(db, version.id, matches))

    def _report_if_unknown(self, key: str) -> None:
        """Report an unknown object, unless it has gained a row or been deleted meanwhile."""
        vault, version_id = self._store.vault, version_of(key)
        if version_id is None:
            return

        def has(column: Any, *more: Any) -> Callable[[Connection], bool]:
            query = select(column).where(column == version_id, *more)
            return lambda db: db.scalar(query.limit(1)) is not None

        read = self._store.catalogue.read_now
        if read(has(uploads.c.version_id, ~uploads.c.finished)) or read(has(garbage.c.version_id)):
            return
        note = ""
        with contextlib.suppress(DamagedError), verification.bad_sectors_as_damage(version_id):
            manifest = vault.manifest(version_id)
            is_its_own = key == manifest_key(version_id) or key in verification.blob_keys(manifest)
            if is_its_own and read(has(version_rows.c.id)):
                return
            if not self._discreet and key == manifest_key(version_id):
                note = f" (uploaded as {manifest.contents.path})"
        if exists(vault.objects, key):
            self._unknown(key + note)

    def _check_catalogue(self) -> None:
        store = self._store
        for problem in catalogue_check.problems(store.catalogue, store.vault):
            self._damage(problem)
        for space_id, counted, true in store.catalogue.read_now(spaces.miscounted):
            self._damage(f"Space {space_id.hex()} {_miscount(counted, true, 'items')}")
        for folder_id, counted, true in store.catalogue.read_now(totals.miscounted):
            self._damage(f"Folder {folder_id.hex()} {_miscount(counted, true, 'files')}")

    def _check_revocations(self) -> None:
        """Write each lost or damaged revocation object again, from its copy in the catalogue."""
        store = self._store
        for key in revocation_records.copy_to(store.catalogue, store.vault, recheck=True):
            self._progress.tell(f"Wrote {key} again, from the catalogue.")
        for key in revocation_records.unreadable(store.vault):
            self._damage(revocation_records.about_damage(key))

    def _check_ring(self) -> None:
        copies = rings.copies(self._store.vault.objects)
        if len(set(copies)) != 1:
            self._damage("A copy of the key ring is damaged. `strongroom scrub` mends it.")
        if any(header.resealing for header in Header.of_each(copies)):
            self._progress.tell("A `strongroom key rotate --deep` has not finished.")

    def _damage(self, text: str) -> None:
        self._summary.damaged += 1
        self._progress.found(f"damaged: {text}")

    def _unknown(self, text: str) -> None:
        self._summary.unknown += 1
        self._progress.found(f"unknown: {text}")


def _miscount(counted: tuple[int, int], true: tuple[int, int], things: str) -> str:
    return (
        f"counts {counted[0]} bytes in {counted[1]} {things}, and holds {true[0]} in {true[1]}. "
        "`strongroom rebuild --keep` counts again."
    )
