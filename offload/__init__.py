"""Authenticated, seekable file encryption on whichever device serves best.

The names below are the public interface. The modules behind them may change in any release.
"""

from offload.errors import (
    BlobError,
    DamagedFrameError,
    DeviceError,
    DeviceUnavailableError,
    OffloadError,
    UnknownCipherError,
    WrongKeyError,
)
from offload.format import new_key
from offload.reader import Reader
from offload.scheduler.core import Scheduler
from offload.suites import SUITES as _SUITES
from offload.writer import Writer

CIPHERS = tuple(_SUITES)

__all__ = [
    "CIPHERS",
    "BlobError",
    "DamagedFrameError",
    "DeviceError",
    "DeviceUnavailableError",
    "OffloadError",
    "Reader",
    "Scheduler",
    "UnknownCipherError",
    "Writer",
    "WrongKeyError",
    "new_key",
]
