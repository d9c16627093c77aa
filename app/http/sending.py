"""Writes large pieces of a reply without the interpreter's lock.

uvloop holds it through its first try at a write, which for a large piece is most of the work. The
thread that is opening the next piece would stand still meanwhile.
"""

import asyncio
import contextlib
import os

_WORTH_IT_FROM = 128 << 10


class Outlet:
    """What a request's cycle uses of its transport."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self.close = transport.close
        self.is_closing = transport.is_closing

    def write(self, data: bytes | memoryview) -> None:
        transport = self._transport
        if (
            len(data) >= _WORTH_IT_FROM
            and not transport.is_closing()
            and not transport.get_write_buffer_size()
        ):
            with contextlib.suppress(OSError):  # The transport will wait, or meet the same fault.
                sent = os.write(transport.get_extra_info("socket").fileno(), data)
                data = memoryview(data)[sent:]
        if data:
            transport.write(data)
