"""A seekable file object that decrypts what is read from it."""

import io
import sys
from collections.abc import Iterator
from typing import BinaryIO

from offload.devices.contract import BATCH_FRAMES, Kind, batch_room
from offload.errors import BlobError, DamagedFrameError
from offload.format import FRAME_SIZE, HEADER_SIZE, STORED_FRAME_SIZE, frame_count
from offload.opening import Opener
from offload.scheduler.core import Scheduler, scheduler_for


class Reader(io.BufferedIOBase):
    """Reads the plaintext of the blob in a binary file, which it leaves open.

    It can seek if the file can. Every byte that it returns has passed its frame's check, and it
    reports the end only after the blob's genuine last frame.
    """

    def __init__(
        self,
        file: BinaryIO,
        key: bytes,
        *,
        device: Kind | None = None,
        scheduler: Scheduler | None = None,
    ) -> None:
        self._source = _SeekableSource(file) if file.seekable() else _PipeSource(file)
        scheduler = scheduler_for(scheduler, device)
        self._opener = Opener(key, self._source.read_at, scheduler, kind=device)
        scheduler.require(self._opener.suite, device)
        self._position = 0
        self._window: bytes | memoryview = b""
        self._window_start = 0
        self._coming: Iterator[bytes | memoryview] | None = None
        self._wanted = [1]
        """Frames for the next batch. A list, so that `_coming` needs no reference to the reader."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return isinstance(self._source, _SeekableSource)

    def close(self) -> None:
        self._coming = None
        super().close()

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if not isinstance(self._source, _SeekableSource):
            raise io.UnsupportedOperation("The underlying file can't seek.")
        if whence == io.SEEK_END:
            offset += self._length(self._source)
        elif whence == io.SEEK_CUR:
            offset += self._position
        elif whence != io.SEEK_SET:
            raise ValueError("whence must be 0, 1 or 2.")
        if offset < 0:
            raise ValueError("A position can't be negative.")
        if offset // FRAME_SIZE > self._source.last_frame:
            # Seeking past the end must notice a blob that was cut short.
            self._length(self._source)
        self._position = offset
        return offset

    def read(self, size: int | None = -1) -> bytes:
        parts = []
        missing, start = -1 if size is None else size, self._position
        try:
            while missing and (part := self._next(missing)):
                parts.append(part)
                missing -= len(part)
        except BaseException:
            self._position = start  # The caller got none of it.
            raise
        return b"".join(parts)

    def read1(self, size: int = -1) -> bytes:
        return bytes(self._next(size))

    def peek(self, size: int = 1) -> bytes:
        part = self._next(max(size, 256))
        self._position -= len(part)
        return bytes(part)

    def _next(self, size: int) -> bytes | memoryview:
        """Up to `size` bytes, or any number if it is negative. Empty only at the end."""
        if self.closed:
            raise ValueError("This reader is closed.")
        if not 0 <= self._position - self._window_start < len(self._window):
            self._load(size)
        start = self._position - self._window_start
        part = self._window
        if start or 0 <= size < len(part):
            part = memoryview(part)[start : start + size if size >= 0 else None]
        self._position += len(part)
        return part

    def _load(self, size: int) -> None:
        if self._opener.length is not None and self._position >= self._opener.length:
            self._window, self._window_start, self._coming = b"", self._position, None
            return
        first, skipped = divmod(self._position, FRAME_SIZE)
        wanted = self._wanted
        wanted[0] = BATCH_FRAMES if size < 0 else frame_count(skipped + size)
        coming, self._coming = self._coming, None
        if self._window and self._position == self._window_start + len(self._window):
            # Reads are sequential, so take more each time and let the devices work ahead.
            wanted[0] = max(wanted[0], 2 * len(self._window) // FRAME_SIZE)
            coming = coming or self._opener.frames(first, sys.maxsize, lambda: wanted[0])
            self._window, self._coming = next(coming), coming
        else:
            [self._window] = self._opener.frames(first, first + min(wanted[0], batch_room(first)))
        self._window_start = first * FRAME_SIZE

    def _length(self, source: "_SeekableSource") -> int:
        if self._opener.length is None:
            list(self._opener.frames(source.last_frame, source.last_frame + 1))
        if self._opener.length is None:
            raise DamagedFrameError(source.last_frame + 1, "is missing")
        return self._opener.length


class _SeekableSource:
    """A blob that runs from the file's present position to its end."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._start = file.tell()
        size = file.seek(0, io.SEEK_END) - self._start
        self.last_frame = max(0, (size - HEADER_SIZE - 1) // STORED_FRAME_SIZE)

    def read_at(self, offset: int, size: int) -> bytes:
        self._file.seek(self._start + offset)
        return _read_fully(self._file, b"", size)


class _PipeSource:
    """Serves reads that go forward, each beginning at most a byte before the last one's end."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._end = 0
        self._final_byte = b""

    def read_at(self, offset: int, size: int) -> bytes:
        if offset not in (self._end, self._end - 1):
            raise BlobError("the stream can't be read on after an error")
        data = _read_fully(self._file, self._final_byte[: self._end - offset], size)
        self._end, self._final_byte = offset + len(data), data[-1:]
        return data


def _read_fully(file: BinaryIO, start: bytes, size: int) -> bytes:
    parts = [start] if start else []
    size -= len(start)
    while size and (part := file.read(size)) != b"":
        if part is None:
            raise BlockingIOError("The file must be a blocking one.")
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
