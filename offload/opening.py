"""Turns any part of a blob back into plaintext."""

from collections.abc import Callable, Iterator

from offload.devices.contract import Batch, Frame, Kind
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
from offload.scheduler.ordered import OrderedStream, batch_room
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
        scheduler.require(self._keys.suite, kind)
        self._read_at = read_at
        self._stream = OrderedStream(scheduler, kind)
        self._checksum = checksum
        self.length: int | None = None
        """The plaintext's length, known once the last frame has passed its check."""

    @property
    def header(self) -> bytes:
        return self._keys.header

    @property
    def crc(self) -> int:
        """The CRC-32 of all that `frames` has yielded."""
        return self._stream.crc

    def frames(self, first: int, count: int) -> Iterator[bytes | memoryview]:
        """Yield the plaintext of `count` frames from `first`, or of fewer if the blob ends."""
        ends: list[int] = []
        yield from self._stream.run(self._batches(first, first + count, ends))
        if ends:
            self.length = ends[0]

    def _batches(self, first: int, stop: int, ends: list[int]) -> Iterator[Batch]:
        while first < stop and not ends:
            count = min(stop - first, batch_room(first))
            batch = self._read_batch(first, count)
            if batch.last:
                ends.append(first * FRAME_SIZE + batch.length)
            yield batch
            first += count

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
            length, last = _survey(suite, stored, first, count)
        pieces = [stored[:wanted]]
        keys = self._keys.for_frame(first)
        return Batch("open", suite, keys, first, length, last, pieces, self._checksum)


def _survey(suite: Suite, stored: memoryview, first: int, count: int) -> tuple[int, bool]:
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
