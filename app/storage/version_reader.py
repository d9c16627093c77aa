"""Reads one version's manifest, and the blobs that a range needs."""

from collections.abc import Callable, Generator

from app.storage.blob_reader import BlobReader, Chunk
from app.storage.store import Store
from app.storage.tree import Version
from app.vault.manifest import Manifest
from app.vault.vault import damaged
from offload.devices.contract import Kind

__all__ = ["Chunk", "VersionReader"]


class VersionReader:
    """While it is open, the version's objects stay in the store. Its methods wait for the disk."""

    def __init__(self, store: Store, version: Version, kind: Kind | None) -> None:
        manifest, self._hold = store.vault.open_manifest(version.id)
        self._manifest: Manifest = manifest
        self._blobs = BlobReader(
            store, manifest.id, manifest.contents.file_key, manifest.tail, kind
        )
        size = sum(blob.length for blob in manifest.contents.blobs)
        if (manifest.contents.file_id, size) != (version.file_id, version.size):
            self.close()
            raise damaged(version.id, "its manifest and the catalogue disagree")

    def close(self) -> None:
        self._hold.close()

    def steps(
        self, start: int, stop: int, step_frames: Callable[[], int]
    ) -> Generator[list[Chunk], None, None]:
        """Yield the bytes from `start` up to `stop`, some frames a step, and read no others."""
        offset = 0
        for blob in self._manifest.contents.blobs:
            begin, end = max(start - offset, 0), min(stop - offset, blob.length)
            offset += blob.length
            if begin < end or begin == end == blob.length == 0:
                yield from self._blobs.steps(blob, begin, end, step_frames)
