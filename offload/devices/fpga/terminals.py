"""Keeps the driver off pseudo-terminals that are not boards.

A stopped virtual board's number goes to the next window or program that opens a pseudo-terminal,
while the driver is still looking for the board there.
"""

import fcntl
import os
import struct
import termios

from offload.errors import DeviceError

_FOLDERS = ("/dev/pts/", "/dev/ttys")
_WINDOW = struct.Struct("4H")
_MARK = (0, 0, 0x5352, 0x4252)
"""A window of no rows and no columns, with an unlikely size in pixels."""


class PortError(DeviceError):
    """The port can't be opened, or is gone."""


def is_pseudo_terminal(address: str) -> bool:
    return os.path.realpath(address).startswith(_FOLDERS)


def mark_as_board(descriptor: int) -> None:
    fcntl.ioctl(descriptor, termios.TIOCSWINSZ, _WINDOW.pack(*_MARK))


def refuse_others_terminals(address: str, *, again: bool) -> None:
    """Refuse a pseudo-terminal that is not a board's.

    An unmarked one, such as socat's, is opened `again` only through a symbolic link.
    """
    if not is_pseudo_terminal(address):
        return
    try:
        descriptor = os.open(address, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    except OSError:
        return  # `Port` will report why it can't be opened.
    try:
        window = _WINDOW.unpack(fcntl.ioctl(descriptor, termios.TIOCGWINSZ, bytes(_WINDOW.size)))
    except OSError:
        return
    finally:
        os.close(descriptor)
    if any(window[:2]):
        raise PortError("it is somebody's terminal, not a board")
    if again and window != _MARK and address.startswith(_FOLDERS):
        raise PortError("it may be another program's pseudo-terminal now")
