"""What a board can be asked to do. A job carries its own keys, so it can always be sent again."""

import struct
from dataclasses import dataclass, field

from offload.format import TAG_SIZE
from offload.suites import SUITES

SELF_TEST = 9
"""The self-test's unit number, which follows those of the suites."""

_MAKE_TAGS = {SUITES[name].number for name in ("aes-256-gcm", "aes-128-gcm", "aes-128-ccm")}
_HEADER = struct.Struct(">BBHI")
_KEYS = struct.Struct("32s16s")
_DECRYPT, _GMAC = 1, 2


@dataclass(frozen=True, slots=True)
class Job:
    unit: int
    key: bytes = field(repr=False)
    nonce: bytes = field(repr=False)
    data: bytes = field(default=b"", repr=False)
    aad: bytes = field(default=b"", repr=False)
    decrypt: bool = False
    gmac: tuple[bytes, bytes] | None = field(default=None, repr=False)
    """A key and a nonce, for a tag over `aad` and the ciphertext."""

    @property
    def result_size(self) -> int:
        """The data comes back, and then any tag. The board computes tags; the host compares."""
        tagged = self.gmac or self.unit in _MAKE_TAGS or self.unit == SELF_TEST
        return len(self.data) + (TAG_SIZE if tagged else 0)

    def __bytes__(self) -> bytes:
        flags = (_DECRYPT if self.decrypt else 0) | (_GMAC if self.gmac else 0)
        header = _HEADER.pack(self.unit, flags, len(self.aad), len(self.data))
        mac_keys = _KEYS.pack(*self.gmac) if self.gmac else b""
        return b"".join((header, _KEYS.pack(self.key, self.nonce), mac_keys, self.aad, self.data))
