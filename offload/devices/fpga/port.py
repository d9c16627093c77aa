"""A serial port that writes on a thread of its own, so that its reader never falls behind."""

import contextlib
import errno
import os
from concurrent.futures import Future, ThreadPoolExecutor

import serial

from offload.errors import DeviceError

_READ_SECONDS = 0.05
_BUSY = "another process holds the port. Only one may use a board"
_REASONS = {
    errno.ENOENT: "there is no such port. Is the board plugged in?",
    errno.EACCES: "this user may not open the port. On Linux, join the group dialout",
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,
}


class PortError(DeviceError):
    """The port can't be opened, or is gone."""


class Port:
    def __init__(self, address: str, baud: int, write_seconds: float) -> None:
        try:
            _refuse_terminals(address)
            self._serial = serial.serial_for_url(
                address,
                baud,
                timeout=_READ_SECONDS,
                # pyserial's RFC 2217 client refuses the setting, and has a time-out of its own.
                write_timeout=None if address.startswith("rfc2217:") else write_seconds,
                exclusive=True,
            )
        except Exception as error:  # Each URL handler raises kinds of its own.
            raise PortError(_reason(error)) from None
        with contextlib.suppress(AttributeError, NotImplementedError, ValueError):
            self._serial.set_low_latency_mode(True)  # A USB chip then waits 1 ms, not 16.
        self._writer = ThreadPoolExecutor(1, "offload-serial")
        self._writes: list[Future[int | None]] = []

    def send(self, data: bytes) -> None:
        if data:
            self._writes.append(self._writer.submit(self._serial.write, data))

    def receive(self, needed: int) -> bytes:
        """Wait a moment for `needed` bytes, and give whatever has come."""
        try:
            while self._writes and self._writes[0].done():
                self._writes.pop(0).result()
            return self._serial.read(max(needed, self._serial.in_waiting))
        except serial.SerialTimeoutException:
            raise PortError("the port takes no more bytes") from None
        except OSError:
            raise PortError("the port is gone. Was the board unplugged?") from None

    def close(self) -> None:
        # The writer must have ended first, or it might write keys to the descriptor's next owner.
        self._writer.shutdown(wait=False, cancel_futures=True)
        with contextlib.suppress(AttributeError, OSError):
            self._serial.cancel_write()
        self._writer.shutdown()
        for step in (self._serial.reset_output_buffer, self._serial.close):
            with contextlib.suppress(Exception):  # It may be gone already.
                step()


def _refuse_terminals(address: str) -> None:
    """A stopped virtual board's pty number goes to the next window that somebody opens."""
    if not os.path.realpath(address).startswith(("/dev/pts/", "/dev/ttys")):
        return
    descriptor = os.open(address, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        if os.get_terminal_size(descriptor).columns:
            raise PortError("it is somebody's terminal, not a board")
    finally:
        os.close(descriptor)


def _reason(error: Exception) -> str:
    if isinstance(error, PortError):
        return str(error)
    if isinstance(error, OSError) and error.errno in _REASONS:
        return _REASONS[error.errno]
    if "Could not configure port" in str(error):
        return "it is not a serial port"
    return f"it can't be opened ({error})"
