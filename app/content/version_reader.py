"""Reads one version's manifest, and the blobs that a range needs."""

import contextlib
from collections.abc import Callable, Generator

from app.content.blob_reader import BlobReader, Chunk, CrcError
from app.db import locks, versions
from app.db.locks import InUseError, Lock
from app.db.versions import Version
from app.runtime.errors import NotFoundError, StrongroomError
from app.store.store import Store
from app.vault.vault import MissingError, damaged
from offload.devices.contract import Kind
from offload.format import FRAME_SIZE

__all__ = ["Chunk", "VersionReader"]


class VersionReader:
    """While it is open, the version's objects stay in the store. Its methods wait for the disk."""

    def __init__(self, store: Store, version: Version, kind: Kind | None) -> None:
        self._store = store
        self._hold: Lock | None = None
        try:
            self._open(version, kind)
        except (InUseError, MissingError) as error:
            twin = store.catalogue.read_now(lambda db: versions.with_same_content(db, version))
            if twin is None:
                raise NotFoundError("That version has just been deleted.") from None
            if twin.id == version.id and isinstance(error, MissingError):
                raise
            self._open(twin, kind)  # `reencrypt` has replaced it since its row was read.

    def _open(self, version: Version, kind: Kind | None) -> None:
        store, self._version = self._store, version
        if version.size > FRAME_SIZE:  # A small file is all in its manifest.
            self._hold = store.locks.take(locks.reading(version.id), shared=True)
        try:
            self.manifest = store.vault.manifest(version.id)
            if (self.manifest.contents.file_id, self.manifest.size) != (
                version.file_id,
                version.size,
            ):
                raise damaged(version.id, "its manifest and the catalogue disagree")
            self._blobs = BlobReader.of(store.vault.objects, store.scheduler, self.manifest, kind)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._hold is not None:
            self._hold.close()

    def steps(
        self, start: int, stop: int, step_frames: Callable[[], int]
    ) -> Generator[list[Chunk], None, None]:
        """Yield the bytes from `start` up to `stop`, some frames a step, and read no others."""
        version, offset = self._version, 0
        if version.fails_crc and (start, stop) != (0, version.size):
            raise damaged(version.id, "it has failed its CRC-32, so no part can be trusted")
        try:
            for blob in self.manifest.contents.blobs:
                begin, end = max(start - offset, 0), min(stop - offset, blob.length)
                offset += blob.length
                if begin < end or begin == end == blob.length == 0:
                    yield from self._blobs.steps(blob, begin, end, step_frames)
        except CrcError:
            self._note_failed_crc()
            raise

    def whole(self) -> Chunk:
        try:
            return b"".join(map(self._blobs.whole, self.manifest.contents.blobs))
        except CrcError:
            self._note_failed_crc()
            raise

    def _note_failed_crc(self) -> None:
        """Mark the version, or a client that resumes would get the rest as a success."""
        with contextlib.suppress(StrongroomError):
            self._store.catalogue.write_now(
                lambda db: versions.note_crc(db, self._version.id, False)
            )
