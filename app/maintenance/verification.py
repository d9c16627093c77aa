"""Checks a version's objects on the CPU, and copies them from one store to another."""

import contextlib
import errno
from collections.abc import Callable, Iterable, Iterator

from sqlalchemy import Connection, select

from app.content.blob_reader import BlobReader
from app.db.schema import versions
from app.maintenance.progress import Progress
from app.runtime.errors import DamagedError
from app.vault import objects
from app.vault.manifest import Manifest
from app.vault.objects import ObjectStore
from app.vault.vault import Vault, blob_key, damaged, manifest_key
from offload import Scheduler
from offload.devices.discovery import host_devices
from offload.format import FRAME_SIZE

_UNREADABLE = (errno.EIO, errno.EBADMSG, errno.EACCES, errno.EISDIR, errno.ENOTDIR, 117)
"""The errors that count as damage. 117 is Linux's EUCLEAN, "structure needs cleaning"."""


def cpu_alone() -> Scheduler:
    return Scheduler(host_devices())


@contextlib.contextmanager
def bad_sectors_as_damage(version_id: bytes) -> Iterator[None]:
    """Turn a read error into damage, so that one bad object doesn't end the work on the others."""
    try:
        yield
    except OSError as error:
        if error.errno not in _UNREADABLE:
            raise
        raise damaged(version_id, f"it can't be read: {error.strerror}") from None


def readable_keys(store: ObjectStore, kind: str, progress: Progress) -> tuple[list[str], set[int]]:
    """The keys under `manifests` or `blobs`, and the shards whose folders can't be listed."""
    with contextlib.suppress(OSError):
        return list(store.keys(kind)), set()
    keys, unreadable = list[str](), set()
    for shard in range(256):
        try:
            keys.extend(store.keys(f"{kind}/{shard:02x}"))
        except OSError as error:
            progress.found(f"damaged: {kind}/{shard:02x} can't be listed: {error.strerror}.")
            unreadable.add(shard)
    return keys, unreadable


def of_several_frames(db: Connection) -> set[bytes]:
    """The versions that are too large for their manifests to hold, and so must have a blob."""
    return set(db.scalars(select(versions.c.id).where(versions.c.size > FRAME_SIZE)))


def check(vault: Vault, cpu: Scheduler, version_id: bytes) -> Manifest:
    """Check every tag and CRC of a version, or raise `DamagedError`."""
    with bad_sectors_as_damage(version_id):
        manifest = vault.manifest(version_id)
        check_blobs(vault.objects, cpu, manifest)
    return manifest


def damage_in(vault: Vault, cpu: Scheduler, version_id: bytes) -> DamagedError | None:
    try:
        check(vault, cpu, version_id)
    except DamagedError as error:
        return error
    return None


def is_sound(vault: Vault, cpu: Scheduler, version_id: bytes) -> bool:
    return damage_in(vault, cpu, version_id) is None


def check_blobs(store: ObjectStore, scheduler: Scheduler, manifest: Manifest) -> None:
    reader = BlobReader.of(store, scheduler, manifest, "cpu")
    for blob in manifest.contents.blobs:
        reader.check(blob)


def blob_keys(manifest: Manifest) -> list[str]:
    return [blob_key(manifest.id, blob.id) for blob in manifest.contents.blobs if not blob.embedded]


def copy(
    source: Vault,
    target: Vault,
    cpu: Scheduler,
    version_id: bytes,
    on_damage: Callable[[], None] = lambda: None,
) -> DamagedError | None:
    """Copy what there is of a version, still encrypted, and check the copy.

    The manifest goes last, and `on_damage` comes before that.
    """
    sealed, problem = None, None
    try:
        with bad_sectors_as_damage(version_id):
            sealed = source.sealed_manifest(version_id)
            manifest = source.decode(version_id, sealed)
            _copy_blobs(source, target, blob_keys(manifest))
            check_blobs(target.objects, cpu, manifest)
    except DamagedError as error:
        problem = error
        on_damage()
        with contextlib.suppress(DamagedError), bad_sectors_as_damage(version_id):
            _copy_blobs(
                source, target, {*source.blob_keys(version_id)} - {*target.blob_keys(version_id)}
            )
    if sealed is not None:
        target.objects.put(manifest_key(version_id), sealed)
    return problem


def _copy_blobs(source: Vault, target: Vault, keys: Iterable[str]) -> None:
    for key in keys:
        with contextlib.suppress(FileNotFoundError):  # The check reports a missing blob.
            objects.copy(source.objects, target.objects, key)
