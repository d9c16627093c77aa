"""Turns any part of a blob back into plaintext."""

from collections.abc import Callable, Generator, Iterator

from offload.devices.contract import BATCH_FRAMES, Batch, Frame, Kind, batch_room
from offload.errors import DamagedFrameError
from offload.format import (
    FRAME_OVERHEAD,
    FRAME_SIZE,
    HEADER_SIZE,
    LENGTH_HEADER,
    STORED_FRAME_SIZE,
    BlobKeys,
    frame_offset,
    stored_size,
)
from offload.scheduler.core import Scheduler
from offload.scheduler.lane import Flow
from offload.scheduler.ordered import OrderedStream
from offload.suites import Suite

ReadAt = Callable[[int, int], bytes | memoryview]
"""Reads `size` bytes at `offset`, and fewer only where the blob ends."""


class Opener:
    """Opens one blob's frames, in any order, reading only those asked for."""

    def __init__(
        self,
        key: bytes,
        read_at: ReadAt,
        scheduler: Scheduler,
        *,
        kind: Kind | None = None,
        checksum: bool = False,
    ) -> None:
        self._keys = BlobKeys.from_header(key, bytes(read_at(0, HEADER_SIZE)))
        self.suite = self._keys.suite
        self._read_at = read_at
        self._scheduler = scheduler
        self._kind = kind
        self._checksum = checksum
        self.crc = 0
        """The CRC-32 of all that the latest `frames` has yielded, if `checksum` is set."""
        self.length: int | None = None
        """The plaintext's length, known once the last frame has passed its check."""

    @property
    def header(self) -> bytes:
        return self._keys.header

    def frames(
        self, first: int, stop: int, most: Callable[[], int] = lambda: BATCH_FRAMES
    ) -> Generator[bytes | memoryview, None, None]:
        """Yield the plaintext from frame `first` up to `stop` or the end, `most` at a time."""
        stream = OrderedStream.of_blob(self._scheduler, Flow(self._kind), self._keys, stop)
        length = first * FRAME_SIZE
        try:
            for data in self._outputs(stream, first, stop, most):
                length += len(data)
                self.crc, self.length = stream.crc, length if stream.ended else self.length
                yield data
                del data
        finally:
            stream.abandon()

    def _outputs(
        self, stream: OrderedStream, first: int, stop: int, most: Callable[[], int]
    ) -> Iterator[bytes | memoryview]:
        while first < stop:
            count = min(stop - first, most(), batch_room(first))
            try:
                batch = self._read_batch(first, count)
            except DamagedFrameError:
                yield from stream.drain()  # Earlier frames come first, and so does their damage.
                raise
            first = stop if batch.last else first + count
            outputs = stream.push(batch, final=first == stop)
            del batch
            yield from outputs
        yield from stream.drain()

    def _read_batch(self, first: int, count: int) -> Batch:
        """Read frames and check their layout. Nothing is sized by a length that was read."""
        suite = self._keys.suite
        wanted = count * STORED_FRAME_SIZE
        # One byte more shows whether anything follows a last frame.
        stored = memoryview(self._read_at(frame_offset(first), wanted + 1))
        final = LENGTH_HEADER.pack(FRAME_SIZE, False, first + count - 1)
        if len(stored) > wanted and stored[wanted - STORED_FRAME_SIZE :][: len(final)] == final:
            length, last = count * FRAME_SIZE, False  # The device checks every length header.
        else:
            length, last = _scan_length_headers(suite, stored, first, count)
        pieces = [stored[:wanted]]
        keys = self._keys.for_frame(first)
        return Batch("open", suite, keys, first, length, last, pieces, self._checksum)


def _scan_length_headers(
    suite: Suite, stored: memoryview, first: int, count: int
) -> tuple[int, bool]:
    """Walk the length headers: how much plaintext is there, and does it end the blob?"""
    length = 0
    for index in range(count):
        frame = _length_header(stored[index * STORED_FRAME_SIZE :], first + index)
        length += frame.length
        if len(stored) < stored_size(suite, length):
            raise DamagedFrameError(frame.number, "is cut short")
        if frame.last:
            if len(stored) > stored_size(suite, length):
                raise DamagedFrameError(frame.number, "is marked last, but more bytes follow")
            return length, True
    return length, False


def _length_header(stored: memoryview, expected: int) -> Frame:
    if len(stored) < FRAME_OVERHEAD:
        raise DamagedFrameError(expected, "is cut short" if stored else "is missing")
    length, flags, number = LENGTH_HEADER.unpack_from(stored)
    if number != expected:
        raise DamagedFrameError(expected, f"is not in its place, which holds frame {number}")
    shortest = FRAME_SIZE if flags == 0 else min(number, 1)
    if flags > 1 or not shortest <= length <= FRAME_SIZE:
        raise DamagedFrameError(expected, "has an impossible length header")
    return Frame(length, bool(flags), number)
