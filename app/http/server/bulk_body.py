"""Reads a large body of known length straight from the socket into large buffers.

Through the HTTP parser each byte is copied twice, and the route wakes for every 64 to 256 KiB,
which together cost more than the cipher. A body with a Content-Length needs no parsing.
"""

import asyncio
import ctypes
from collections import deque
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

SMALLEST_BULK_BODY = 1 << 20

_SMALLEST, _LARGEST = 64 << 10, 1 << 20
_ALL_BUFFERS = 16 << 20
"""Bytes of buffer that the connections share. Each gets at least the smallest size."""
_LINGER_SECONDS = 0.02
"""How long a part-filled buffer waits for more."""


_new_bytearray = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_ssize_t)(
    ("PyByteArray_FromStringAndSize", ctypes.pythonapi)
)


def _unfilled(size: int) -> memoryview:
    """`bytearray(size)` without its pass of zeros. Hand on only what has been written."""
    return memoryview(_new_bytearray(None, size))


def leftover(piece: bytes | bytearray | memoryview) -> Any:
    """A message with what came before the connection was lost, for a resumable upload to keep."""
    return {"type": "http.request", "body": piece, "more_body": True}


class BulkBody(asyncio.BufferedProtocol):
    """Stands in for the connection's protocol until the body ends, then calls `on_end`."""

    def __init__(self, owner: HttpToolsProtocol, size: int, on_end: Callable[[], None]) -> None:
        self.missing = size
        self._owner = owner
        self._cycle = owner.cycle
        self._on_end = on_end
        self._ready: deque[bytes | memoryview] = deque()
        self._next_size = _SMALLEST
        self._buffer = memoryview(b"")
        self._filled = 0
        self._linger: asyncio.TimerHandle | None = None
        self._wait_for_event = self._cycle.receive

    def take_parsed(self, piece: bytes) -> None:
        """Take the start of the body, which came with the head."""
        self.missing -= len(piece)
        self._deliver(piece)

    def get_buffer(self, sizehint: int) -> memoryview:
        if not self._buffer:
            share = max(_ALL_BUFFERS // (len(self._owner.connections) or 1), _SMALLEST)
            size = min(self._next_size, share, _LARGEST)
            self._buffer, self._next_size = _unfilled(min(size, self.missing)), 4 * size
        return self._buffer[self._filled :]

    def buffer_updated(self, nbytes: int) -> None:
        self._filled += nbytes
        self.missing -= nbytes
        if self._filled == len(self._buffer):
            self._flush()
            if not self.missing:
                self._on_end()
        elif self._linger is None:
            self._linger = self._owner.loop.call_later(_LINGER_SECONDS, self._flush_early)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._filled:
            self._ready.append(self._buffer[: self._filled])
            self._buffer, self._filled = memoryview(b""), 0
        self._owner.connection_lost(exc)

    def pause_writing(self) -> None:
        self._owner.pause_writing()

    def resume_writing(self) -> None:
        self._owner.resume_writing()

    def _flush_early(self) -> None:
        self._next_size = _SMALLEST
        self._flush()

    def _flush(self) -> None:
        if self._linger is not None:
            self._linger.cancel()
            self._linger = None
        if not self._filled:
            return  # The connection was lost meanwhile.
        self._deliver(self._buffer[: self._filled])
        # Even an empty view would keep the whole buffer alive.
        self._buffer, self._filled = self._buffer[self._filled :] or memoryview(b""), 0

    def _deliver(self, piece: bytes | memoryview) -> None:
        if self._cycle.response_complete:
            self._ready.clear()  # Refused: the rest is only drained, so that the client hears why.
            return
        self._ready.append(piece)
        self._cycle.message_event.set()
        if self.missing:
            self._owner.flow.pause_reading()

    async def receive(self) -> Any:
        message: Any = await self._wait_for_event()
        if message["type"] == "http.request" and self._ready:
            message["body"] = self._ready.popleft()
            if self._ready:
                message["more_body"] = True
                self._cycle.message_event.set()
        elif self._ready and not self._cycle.response_complete:
            return leftover(self._ready.popleft())
        return message
