"""Reads one version's objects back, checking all that the format lets us check."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing

from app.storage.ciphers import reporting_device_faults
from app.storage.store import Store
from app.storage.tree import Version
from app.vault.manifest import BlobEntry, Manifest
from app.vault.vault import damaged
from offload import BlobError
from offload.devices.contract import Kind
from offload.format import FRAME_SIZE, frame_count
from offload.opening import Opener, ReadAt

Chunk = bytes | memoryview


class VersionReader:
    """While it is open, the version's objects stay in the store. Its methods wait for the disk."""

    def __init__(self, store: Store, version: Version, kind: Kind | None) -> None:
        self._store = store
        self._kind = kind
        manifest, self._hold = store.vault.open_manifest(version.id)
        self._manifest: Manifest = manifest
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
                try:
                    with reporting_device_faults():
                        yield from self._blob_steps(blob, begin, end, step_frames)
                except BlobError as error:
                    raise damaged(self._manifest.id, error) from None

    def _blob_steps(
        self, blob: BlobEntry, start: int, stop: int, step_frames: Callable[[], int]
    ) -> Iterator[list[Chunk]]:
        whole = (start, stop) == (0, blob.length)
        with ExitStack() as stack:
            opener = Opener(
                self._manifest.contents.file_key,
                self._source(blob, stack),
                self._store.scheduler,
                kind=self._kind,
                checksum=whole,
            )
            if opener.header != blob.header:
                raise BlobError("a blob is not the one that its manifest names")
            frames = opener.frames(start // FRAME_SIZE, frame_count(stop), step_frames)
            stack.callback(frames.close)
            position = step_start = start - start % FRAME_SIZE
            chunks: list[Chunk] = []
            for chunk in frames:
                chunks.append(memoryview(chunk)[max(start - position, 0) : stop - position])
                position += len(chunk)
                if opener.length != (blob.length if position >= blob.length else None):
                    raise BlobError("a blob's length is not the one in its manifest")
                if whole and position == stop and opener.crc != blob.crc32:
                    raise BlobError("the content's CRC-32 is not that of the upload")
                if position >= stop or position - step_start >= step_frames() * FRAME_SIZE:
                    yield chunks
                    chunks, step_start = [], position

    def _source(self, blob: BlobEntry, stack: ExitStack) -> ReadAt:
        if blob.embedded is None:
            stored = self._store.vault.open_blob(self._manifest.id, blob.id)
            return stack.enter_context(closing(stored)).read_at
        start, size = blob.embedded
        data = memoryview(self._manifest.tail)[start : start + size]
        return lambda offset, count: data[offset : offset + count]
