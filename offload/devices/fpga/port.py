"""A serial port that writes on a thread of its own, so that its reader never falls behind."""

import contextlib
import errno
import fcntl
import termios
from concurrent.futures import Future, ThreadPoolExecutor

import serial

from offload.devices.fpga.terminals import PortError, is_pseudo_terminal

_READ_SECONDS = 0.05
_BUSY = "another process holds the port. Only one may use a board"
_REASONS = {
    errno.ENOENT: "there is no such port. Is the board plugged in?",
    errno.EACCES: "this user may not open the port. On Linux, join the group dialout",
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,
}


class Port:
    def __init__(self, address: str, baud: int, write_seconds: float) -> None:
        try:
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
        # On a pseudo-terminal, TIOCEXCL would outlast a killed owner.
        if not is_pseudo_terminal(address):
            with contextlib.suppress(OSError):
                fcntl.ioctl(
                    self._serial.fileno(), termios.TIOCEXCL
                )  # pyserial's own lock is only advisory.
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
        except OSError as error:
            if "returned no data" in str(error) and self._is_alive():
                raise PortError("another program is reading from the port") from None
            raise PortError("the port is gone. Was the board unplugged?") from None

    def _is_alive(self) -> bool:
        try:
            return self._serial.in_waiting >= 0
        except OSError:
            return False

    def close(self) -> None:
        # The writer must have ended first, or it might write keys to the descriptor's next owner.
        self._writer.shutdown(wait=False, cancel_futures=True)
        with contextlib.suppress(AttributeError, OSError):
            self._serial.cancel_write()
        self._writer.shutdown()
        for step in (self._serial.reset_output_buffer, self._serial.close):
            with contextlib.suppress(Exception):  # The board may have been unplugged.
                step()


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in _REASONS:
        return _REASONS[error.errno]
    if "Could not configure port" in str(error):
        return "it is not a serial port"
    return f"it can't be opened ({error})"
