"""Writes a small reply in one piece, and large pieces without the interpreter's lock.

uvloop holds that through its first try at a write, which for a large piece is most of the work. The
thread that is opening the next piece would stand still meanwhile.
"""

import asyncio
import contextlib
import os
from collections.abc import Callable

_LARGE = 128 << 10


class ReplyWriter:
    """What one request's cycle uses of its transport."""

    def __init__(
        self,
        transport: asyncio.Transport,
        close: Callable[[], None],
        *,
        has_body: bool,
        is_tls: bool,
    ) -> None:
        self._transport = transport
        self._close = close
        self._is_tls = is_tls
        self._sent_early = 0
        self._may_hold = has_body
        self._head = b""
        self.is_closing = transport.is_closing

    def close(self) -> None:
        if self._head:
            self.write(b"")
        self._close()

    def send_first_byte(self) -> None:
        """Every reply begins alike. A client that has closed altogether answers it with a reset."""
        self._transport.write(b"H")
        self._sent_early = 1

    def write(self, data: bytes | memoryview) -> None:
        """uvicorn writes the head, and then once for each piece of the body, even an empty one."""
        transport = self._transport
        if self._sent_early:
            data, self._sent_early = data[self._sent_early :], 0
        if self._may_hold and data[9:12] != b"100":
            self._may_hold, self._head = False, bytes(data)
            return
        head, self._head = self._head, b""
        if len(data) < _LARGE:
            data = head + data if head else data
        else:
            if head:
                transport.write(head)
            is_waiting = transport.is_closing() or transport.get_write_buffer_size()
            if not is_waiting and not self._is_tls:
                with contextlib.suppress(OSError):  # The transport will wait, or meet it too.
                    sent = os.write(transport.get_extra_info("socket").fileno(), data)
                    data = memoryview(data)[sent:]
        if data and not transport.is_closing():
            transport.write(data)
