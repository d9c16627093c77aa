"""Rewrites versions under new file keys. Each is checked before it takes the old one's place."""

import contextlib
from dataclasses import dataclass
from functools import partial

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from app.content import ciphers
from app.content.blob_writer import EMBEDDED_UP_TO, BlobWriter, seal_embedded
from app.content.version_reader import VersionReader
from app.db import locks, versions
from app.db.locks import InUseError
from app.db.schema import garbage
from app.db.schema import versions as rows
from app.db.versions import Version
from app.maintenance import inventory, verification
from app.maintenance.keys import unfinished_uploads
from app.maintenance.progress import Progress, in_parallel
from app.runtime.clock import as_datetime, now
from app.runtime.errors import (
    DamagedError,
    DeviceFaultError,
    NotFoundError,
    StartError,
    UnavailableError,
)
from app.runtime.ids import new_id
from app.store import jobs, snapshots
from app.store.store import Store
from app.vault.manifest import Manifest
from offload import new_key
from offload.devices.contract import BATCH_FRAMES
from offload.suites import SUITES, Suite

_JOB = "reencrypt"


@dataclass
class Summary:
    rewritten: int = 0
    failed: int = 0
    unfinished: int = 0
    """Uploads that would end with an exposed key, or in the suite that is being left."""


def reencrypt(
    store: Store,
    only: Suite | None,
    to: Suite | None,
    progress: Progress,
    *,
    resume: bool = False,
    cancel_uploads: bool = False,
) -> Summary:
    """Rewrite all versions, or those in the suite `only`.

    What an earlier run wrote counts as done only with `resume`: its keys may have leaked since.
    """
    try:
        running = store.locks.take(f"job {_JOB}")
    except InUseError:
        raise StartError("Another `strongroom reencrypt` is running.") from None
    with running:
        catalogue, summary = store.catalogue, Summary()
        chosen = [rows.c.cipher == only.name] if only else []
        is_leaving = only is not None and _target(store, to, only.name) != only
        began = _begin(store, only, to, progress, resume=resume)
        undone = rows.c.keyed_at.is_distinct_from(began)

        def ids(*which: ColumnElement[bool]) -> set[bytes]:
            query = select(rows.c.id).where(*chosen, *which)
            return catalogue.read_now(lambda db: set(db.scalars(query)))

        def rewrite(title: str, wanted: set[bytes]) -> None:
            progress.begin(title, len(wanted))
            found = (each for each in inventory.each(catalogue, *chosen) if each.id in wanted)
            for version, outcome in in_parallel(partial(_attempt, store, to, began), found):
                if isinstance(outcome, str):
                    name = inventory.label(catalogue, store.vault.ring, version.id)
                    progress.found(f"unchanged: {name}: {outcome}")
                    summary.failed += 1
                summary.rewritten += outcome is True
                progress.advance()

        # Uploads are listed before versions, both times, so none that finishes is missed.
        begun = {upload.version_id for upload in unfinished_uploads.each(store, only)}
        listed = ids() if is_leaving else ids(undone)
        store.scheduler.devices()  # Start the scheduler here, not on several threads at once.
        rewrite("Rewriting files", listed)
        for upload in unfinished_uploads.each(store, only):
            stays_behind = _target(store, to, upload.cipher).name != upload.cipher
            if not (stays_behind or upload.version_id in begun):
                continue
            if not cancel_uploads:
                progress.found(f"unfinished upload: {upload.label}")
                summary.unfinished += stays_behind or upload.is_exposed
            elif unfinished_uploads.cancel(store, upload):
                progress.found(f"cancelled upload: {upload.label}")
        if late := (ids() if is_leaving else ids() & begun) - listed:
            rewrite("Rewriting files that came meanwhile", late)
        # A rebuild needs this snapshot to notice the loss of a new version, even a killed run's.
        catalogue.read_now(partial(snapshots.take, store.vault))
        if not summary.unfinished:
            catalogue.write_now(lambda db: jobs.record(db, _JOB, {}))
    return summary


def _begin(
    store: Store, only: Suite | None, to: Suite | None, progress: Progress, *, resume: bool
) -> int:
    """Record the run, and give the time with which it marks the versions that it rewrites."""
    asked = [suite.name if suite else None for suite in (only, to)]
    asked.append(str(store.vault.ring.generation))  # After a leak, nothing counts as done.
    earlier = store.catalogue.read_now(lambda db: jobs.last(db, _JOB))
    if resume and earlier is not None and earlier.result.get("asked") == asked:
        began = int(earlier.result["began"])
        progress.tell(f"Going on with the run of {as_datetime(began):%Y-%m-%d %H:%M} UTC.")
        return began
    if resume:
        progress.tell("No such run was left under this root key. Starting from the beginning.")
    # The clock may have stepped back, and an earlier run's mark must not pass for this one's.
    latest = store.catalogue.read_now(lambda db: db.scalar(select(func.max(rows.c.keyed_at))))
    began = max(now(), (latest or 0) + 1)
    store.catalogue.write_now(lambda db: jobs.record(db, _JOB, {"asked": asked, "began": began}))
    return began


def _target(store: Store, to: Suite | None, cipher: str) -> Suite:
    suite = to or SUITES[cipher]
    is_allowed = suite in ciphers.allowed(store.settings)
    return suite if is_allowed else ciphers.choose(store.settings, None)


def _attempt(store: Store, to: Suite | None, began: int, version: Version) -> bool | str:
    """Return whether the new copy replaced the version, or a message if the rewrite failed."""
    suite = _target(store, to, version.cipher)
    try:
        with verification.bad_sectors_as_damage(version.id):
            return _rewrite(store, version, suite, began)
    except NotFoundError:
        return False
    except (DamagedError, DeviceFaultError) as error:
        is_listed = store.catalogue.read_now(lambda db: versions.with_same_content(db, version))
        return error.detail if is_listed else False


def _rewrite(store: Store, old: Version, suite: Suite, began: int) -> bool:
    vault, version_id, key = store.vault, new_id(), new_key()
    is_mine = garbage.c.version_id == version_id

    def swap(db: Connection) -> bool:
        db.execute(delete(garbage).where(is_mine))
        new = old._replace(id=version_id, cipher=suite.name, devices=written.devices)
        swapped = versions.swap(db, old, new, began)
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
            store, version_id, key, suite, None, is_whole_version=True, expected_size=old.size
        )
        try:
            if old.size <= EMBEDDED_UP_TO:
                written, tail = seal_embedded(store, key, suite, None, bytes(reader.whole()))
            else:
                for chunks in reader.steps(0, old.size, lambda: BATCH_FRAMES):
                    writer.write(chunks)
                written, tail = writer.finish([]), b""
            fresh = {"file_key": key, "blobs": (written.blob,), "first_id": old.public_id}
            contents = reader.manifest.contents.model_copy(update=fresh)
            manifest = Manifest(version_id, contents, tail)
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
        verification.check_blobs(store.vault.objects, store.scheduler, new)
    except DamagedError as error:
        raise DeviceFaultError(f"Its new copy failed the check, and was dropped. {error}") from None
    if (new.size, new.crc32) != (old.size, old.crc32):
        raise DeviceFaultError("Its new copy differs from it, and was dropped.")
