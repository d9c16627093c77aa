"""Rewrites versions under new file keys. Each is checked before it takes the old one's place."""

import contextlib
from dataclasses import dataclass
from functools import partial

from sqlalchemy import ColumnElement, Connection, delete, func, insert

from app.errors import DamagedError, DeviceFaultError, NotFoundError, StartError, UnavailableError
from app.recovery import checking, inventory
from app.recovery.progress import Progress, side_by_side
from app.storage import ciphers, jobs, locks, snapshots, versions
from app.storage.blob_writer import BlobWriter
from app.storage.locks import InUseError
from app.storage.schema import as_datetime, garbage, new_id, now
from app.storage.schema import versions as rows
from app.storage.store import Store
from app.storage.tree import Version
from app.storage.version_reader import VersionReader
from app.vault.manifest import Manifest
from offload import new_key
from offload.devices.contract import BATCH_FRAMES
from offload.suites import SUITES, Suite

_JOB = "reencrypt"


@dataclass
class Summary:
    rewritten: int = 0
    failed: int = 0


def reencrypt(store: Store, only: Suite | None, to: Suite | None, progress: Progress) -> Summary:
    """All versions, or those in the suite `only`. A run that was cut short is taken up again."""
    try:
        running = store.locks.take(f"job {_JOB}")
    except InUseError:
        raise StartError("Another `strongroom reencrypt` is running.") from None
    with running:
        asked = [suite.name if suite else None for suite in (only, to)]
        asked.append(str(store.vault.ring.generation))  # After a leak, nothing counts as done.
        began, is_resumed = store.catalogue.write_now(partial(_begin, asked))
        if is_resumed:
            progress.tell(f"Going on with the run of {as_datetime(began):%Y-%m-%d %H:%M} UTC.")
        which: list[ColumnElement[bool]] = [
            func.coalesce(rows.c.keyed_at, rows.c.created_at) < began
        ]
        which += [rows.c.cipher == only.name] if only else []
        summary = Summary()
        progress.begin("Rewriting files", inventory.count(store.catalogue, *which))
        store.scheduler.devices()  # Started here, not by several threads at once.
        work = partial(_attempt, store, to)
        for version, outcome in side_by_side(work, inventory.each(store.catalogue, *which)):
            if isinstance(outcome, str):
                name = inventory.label(store.catalogue, store.vault.ring, version.id)
                progress.found(f"unchanged: {name}: {outcome}")
                summary.failed += 1
            summary.rewritten += outcome is True
            progress.advance()
        if summary.rewritten or is_resumed:  # Else a rebuild can't see that a new one is lost.
            store.catalogue.read_now(partial(snapshots.take, store.vault))
        store.catalogue.write_now(lambda db: jobs.record(db, _JOB, {}))
    return summary


def _begin(asked: list[str | None], db: Connection) -> tuple[int, bool]:
    earlier = jobs.last(db, _JOB)
    if earlier is None or earlier.result.get("asked") != asked:
        jobs.record(db, _JOB, {"asked": asked, "began": (began := now())})
        return began, False
    return int(earlier.result["began"]), True


def _attempt(store: Store, to: Suite | None, version: Version) -> bool | str:
    """Whether it was swapped in, or else what went wrong."""
    suite = to or SUITES[version.cipher]
    if suite not in ciphers.allowed(store.settings):
        suite = ciphers.choose(store.settings, None)
    try:
        with checking.bad_sectors_as_damage(version.id):
            return _rewrite(store, version, suite)
    except NotFoundError:
        return False
    except (DamagedError, DeviceFaultError) as error:
        is_listed = store.catalogue.read_now(lambda db: versions.with_same_content(db, version))
        return error.detail if is_listed else False


def _rewrite(store: Store, old: Version, suite: Suite) -> bool:
    vault, version_id, key = store.vault, new_id(), new_key()
    is_mine = garbage.c.version_id == version_id

    def swap(db: Connection) -> bool:
        db.execute(delete(garbage).where(is_mine))
        swapped = versions.swap(db, old, version_id, suite.name, written.devices)
        db.execute(insert(garbage).values(version_id=old.id if swapped else version_id))
        return swapped

    with (
        store.locks.take(locks.making(version_id)) as claim,
        contextlib.closing(VersionReader(store, old, None)) as reader,
    ):
        # After a kill, the server removes the blob. With a manifest it stays, as any upload's does.
        intent = insert(garbage).values(version_id=version_id, unless_finished=True)
        store.catalogue.write_now(lambda db: db.execute(intent).rowcount)
        writer = BlobWriter(
            store, version_id, key, suite, None, may_embed=True, expected_size=old.size
        )
        try:
            for chunks in reader.steps(0, old.size, lambda: BATCH_FRAMES):
                writer.write(chunks)
            written = writer.finish([])
            fresh = {"file_key": key, "blobs": (written.blob,)}
            contents = reader.manifest.contents.model_copy(update=fresh)
            manifest = Manifest(version_id, contents, writer.take_embedded())
            _check(store, reader.manifest, manifest)
            vault.put_manifest(manifest)
            if vault.manifest(version_id).encode() != manifest.encode():
                raise DeviceFaultError("Its new manifest did not read back as it was written.")
            claim.check()
        except BaseException:
            with contextlib.suppress(OSError, UnavailableError):
                writer.discard()
                vault.delete(version_id)
            raise
        return store.catalogue.write_now(swap)


def _check(store: Store, old: Manifest, new: Manifest) -> None:
    try:
        checking.check_blobs(store.vault.objects, store.scheduler, new)
    except DamagedError as error:
        raise DeviceFaultError(f"Its new copy failed the check, and was dropped. {error}") from None
    if (new.size, new.crc32) != (old.size, old.crc32):
        raise DeviceFaultError("Its new copy differs from it, and was dropped.")
