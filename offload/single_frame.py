"""Blobs of one frame, which most files are. They need none of a stream's queues and state."""

from collections.abc import Sequence

from offload.devices.contract import Batch, Kind, Output
from offload.errors import BlobError
from offload.format import HEADER_SIZE, BlobKeys, Buffer, stored_size
from offload.scheduler.core import Scheduler
from offload.scheduler.lane import Done, Flow
from offload.suites import Suite


def seal(
    key: bytes, suite: Suite, pieces: Sequence[Buffer], scheduler: Scheduler, kind: Kind | None
) -> tuple[bytes, Done]:
    """The header, and the frame with the plaintext's CRC-32. The pieces must fit one frame."""
    keys, length = BlobKeys.create(key, suite), sum(map(len, pieces))
    batch = Batch("seal", suite, keys.for_frame(0), 0, length, True, pieces, True)
    return keys.header, scheduler.run(batch, Flow(kind))


def unseal(key: bytes, blob: bytes, length: int, scheduler: Scheduler, kind: Kind | None) -> Output:
    """Raises `BlobError` unless the blob is whole, and holds `length` bytes."""
    keys, frame = BlobKeys.from_header(key, blob[:HEADER_SIZE]), blob[HEADER_SIZE:]
    if len(frame) != stored_size(keys.suite, length):
        raise BlobError("the blob's length is not the one that is expected")
    batch = Batch("open", keys.suite, keys.for_frame(0), 0, length, True, [frame], True)
    return scheduler.run(batch, Flow(kind)).output
