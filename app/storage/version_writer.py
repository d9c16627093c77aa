"""Writes one new version's objects: its blob, then its manifest."""

import threading
from collections.abc import Sequence
from typing import get_args

from app.storage import paths
from app.storage.ciphers import reporting_device_faults
from app.storage.paths import TreePath
from app.storage.schema import as_datetime, new_id, now
from app.storage.store import Store
from app.storage.tree import Version
from app.vault.manifest import BlobEntry, Contents, Manifest
from app.vault.objects import Draft
from offload import new_key
from offload.devices.contract import Kind
from offload.format import FRAME_SIZE, Buffer
from offload.sealing import Sealer
from offload.suites import Suite

EMBEDDED_UP_TO = FRAME_SIZE
"""A blob of one frame goes inside its manifest, and saves an object and its syncs."""


class VersionWriter:
    """Its methods wait for the disk, so they run on threads, and they take turns."""

    def __init__(self, store: Store, suite: Suite, kind: Kind | None) -> None:
        self.id = new_id()
        self.kind = kind
        self._store = store
        self._suite = suite
        self._key = new_key()
        self._sealer = Sealer(
            self._key, suite, self._take_sealed, store.scheduler, kind=kind, checksum=True
        )
        self._small = b""
        self._draft: Draft | None = None
        self._discarded = False
        self._lock = threading.Lock()

    def write(self, pieces: Sequence[Buffer]) -> None:
        with self._lock, reporting_device_faults():
            self._begin_step()
            self._sealer.write(pieces)

    def finish(
        self, pieces: Sequence[Buffer], space_id: bytes, path: TreePath, file_id: bytes
    ) -> Version:
        """Write the last pieces, and make the blob and the manifest durable."""
        with self._lock, reporting_device_faults():
            self._begin_step()
            sealer, blob_id, moment = self._sealer, new_id(), now()
            sealer.write(pieces, last=True)
            if self._draft is not None:
                self._store.vault.commit_blob(self._draft, self.id, blob_id)
                self._draft = None
            blob = BlobEntry(
                id=blob_id,
                header=sealer.header,
                length=sealer.length,
                crc32=sealer.crc,
                embedded=(0, len(self._small)) if self._small else None,
            )
            contents = Contents(
                file_id=file_id,
                space_id=space_id,
                path=paths.as_text(path),
                created_at=as_datetime(moment),
                file_key=self._key,
                blobs=(blob,),
            )
            tail, self._small = self._small, b""
            self._store.vault.put_manifest(Manifest(self.id, contents, tail))
            devices = {kind: sealer.bytes_by_kind.get(kind, 0) for kind in get_args(Kind)}
            return Version(self.id, file_id, sealer.length, self._suite.name, devices, moment)

    def check_devices(self) -> None:
        """The last word before the commit: has a device that we relied on been caught out?"""
        with reporting_device_faults():
            self._sealer.trust.check()

    def reassign(self, file_id: bytes) -> None:
        """Rewrite the finished manifest as a version of another file."""
        with self._lock:
            self._begin_step()
            manifest, stored = self._store.vault.open_manifest(self.id)
            stored.close()
            self._store.vault.put_manifest(manifest.for_file(file_id))

    def discard(self) -> None:
        """Remove all that was written. Only for a version that surely has no row."""
        with self._lock:
            self._discarded = True
            self._sealer.abandon()
            if self._draft is not None:
                self._draft.abandon()
            self._store.vault.delete(self.id)

    def _begin_step(self) -> None:
        if self._discarded:
            raise ValueError("This version was discarded.")
        self._store.reserve.hold()

    def _take_sealed(self, data: bytes | memoryview) -> None:
        if self._draft is None:
            if self._sealer.length <= EMBEDDED_UP_TO:
                self._small += data
                return
            self._draft = self._store.vault.objects.draft()
        self._draft.write(data)
