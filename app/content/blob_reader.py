"""Reads blobs back, checking all that the format lets us check. It waits for the disk."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Self

from app.content.ciphers import reporting_device_faults
from app.runtime.errors import DamagedError
from app.vault.manifest import BlobEntry, Manifest
from app.vault.objects import ObjectStore
from app.vault.vault import blob_key, damaged, missing
from offload import BlobError, Scheduler, single_frame
from offload.devices.contract import BATCH_FRAMES, Kind
from offload.format import FRAME_SIZE, frame_count, frame_offset
from offload.opening import Opener, ReadAt

Chunk = bytes | memoryview

_OTHER_BLOB = "a blob is not the one that its manifest names"


class CrcError(DamagedError):
    """Every tag is good, but the CRC-32 is wrong, so the damage could be in any part."""


@dataclass(slots=True)
class BlobReader:
    objects: ObjectStore
    scheduler: Scheduler
    manifest_id: bytes
    file_key: bytes = field(repr=False)
    tail: bytes = field(default=b"", repr=False)
    kind: Kind | None = None
    known_header: bool = False
    """For salvage: the header is taken from the manifest, and the stored one is not read."""

    @classmethod
    def of(
        cls, objects: ObjectStore, scheduler: Scheduler, manifest: Manifest, kind: Kind | None
    ) -> Self:
        return cls(objects, scheduler, manifest.id, manifest.contents.file_key, manifest.tail, kind)

    def whole(self, blob: BlobEntry) -> Chunk:
        if blob.embedded is None or self.known_header:
            return b"".join(self.chunks([blob]))
        start, size = blob.embedded
        stored = self.tail[start : start + size]
        try:
            if not stored.startswith(blob.header):
                raise BlobError(_OTHER_BLOB)
            with reporting_device_faults():
                data, crc = single_frame.unseal(
                    self.file_key, stored, blob.length, self.scheduler, self.kind
                )
        except BlobError as error:
            raise damaged(self.manifest_id, error) from None
        self._require_crc(blob, crc)
        return data

    def chunks(self, blobs: Iterable[BlobEntry]) -> Iterator[Chunk]:
        for blob in blobs:
            for step in self.steps(blob, 0, blob.length, lambda: BATCH_FRAMES):
                yield from step

    def check(self, blob: BlobEntry) -> None:
        for _ in self.steps(blob, 0, blob.length, lambda: BATCH_FRAMES):
            pass

    def steps(
        self, blob: BlobEntry, start: int, stop: int, step_frames: Callable[[], int]
    ) -> Iterator[list[Chunk]]:
        try:
            with reporting_device_faults():
                yield from self._steps(blob, start, stop, step_frames)
        except BlobError as error:
            raise damaged(self.manifest_id, error) from None
        except FileNotFoundError:
            raise missing("a blob", blob_key(self.manifest_id, blob.id)) from None

    def _steps(
        self, blob: BlobEntry, start: int, stop: int, step_frames: Callable[[], int]
    ) -> Iterator[list[Chunk]]:
        whole = (start, stop) == (0, blob.length)
        with ExitStack() as stack:
            read_at = self._source(blob, start // FRAME_SIZE, frame_count(stop), stack)
            opener = Opener(
                self.file_key,
                _with_header(blob.header, read_at) if self.known_header else read_at,
                self.scheduler,
                kind=self.kind,
                checksum=whole,
            )
            if opener.header != blob.header:
                raise BlobError(_OTHER_BLOB)
            frames = opener.frames(start // FRAME_SIZE, frame_count(stop), step_frames)
            stack.callback(frames.close)
            position = step_start = start - start % FRAME_SIZE
            chunks: list[Chunk] = []
            for chunk in frames:
                chunks.append(memoryview(chunk)[max(start - position, 0) : stop - position])
                position += len(chunk)
                if opener.length != (blob.length if position >= blob.length else None):
                    raise BlobError("a blob's length is not the one in its manifest")
                if whole and position == stop:
                    self._require_crc(blob, opener.crc)
                if position >= stop or position - step_start >= step_frames() * FRAME_SIZE:
                    yield chunks
                    chunks, step_start = [], position

    def _require_crc(self, blob: BlobEntry, crc: int) -> None:
        if crc != blob.crc32:
            problem = "the content's CRC-32 is not that of the upload"
            raise CrcError(damaged(self.manifest_id, problem).detail)

    def _source(self, blob: BlobEntry, first: int, stop: int, stack: ExitStack) -> ReadAt:
        if blob.embedded is None:
            # Include the header if it adjoins the frames, and the extra byte that `Opener` reads.
            span = range(frame_offset(first) if first else 0, frame_offset(stop) + 1)
            stored = self.objects.open(blob_key(self.manifest_id, blob.id), span)
            return stack.enter_context(closing(stored)).read_at
        start, size = blob.embedded
        data = memoryview(self.tail)[start : start + size]
        return lambda offset, count: data[offset : offset + count]


def _with_header(header: bytes, read_at: ReadAt) -> ReadAt:
    return lambda offset, size: read_at(offset, size) if offset else header
