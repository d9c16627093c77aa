"""The blob format of docs/reference/format.md: header, keys and the arithmetic of frames."""

import hmac
import os
import struct
from dataclasses import dataclass, field
from typing import Self

from offload.errors import BlobError, WrongKeyError
from offload.records import derive, mac
from offload.suites import BY_NUMBER, Suite

Buffer = bytes | bytearray | memoryview

MAGIC = b"SRBLOB\r\n"
VERSION = 1
KEY_SIZE = 32
FRAME_SIZE = 64 * 1024
TAG_SIZE = 16
EPOCH_FRAMES = 64
"""4 MiB under one key, which keeps 3-DES below NIST's 2^20 blocks."""
EPOCH_KEYS_SIZE = 96

_FIELDS = struct.Struct(">8sHHI32s")
HEADER_SIZE = _FIELDS.size + 32

LENGTH_HEADER = struct.Struct(">IIQ")
"""Plaintext length, last-frame flag, frame number."""
FRAME_OVERHEAD = LENGTH_HEADER.size + TAG_SIZE
STORED_FRAME_SIZE = FRAME_SIZE + FRAME_OVERHEAD


def frame_count(length: int) -> int:
    """How many frames hold `length` bytes of plaintext. Nothing at all still takes one."""
    return max(1, -(-length // FRAME_SIZE))


def stored_size(suite: Suite, length: int) -> int:
    """The size of the frames that hold `length` bytes of plaintext."""
    return length + -length % suite.padded_to + frame_count(length) * FRAME_OVERHEAD


def frame_offset(frame: int) -> int:
    return HEADER_SIZE + frame * STORED_FRAME_SIZE


def new_key() -> bytes:
    """Make a random file key."""
    return os.urandom(KEY_SIZE)


@dataclass(slots=True)
class BlobKeys:
    """A blob's genuine header, and with it the keys of every epoch."""

    suite: Suite
    header: bytes
    _key: bytes = field(repr=False)
    _latest: tuple[int, bytes] = field(default=(-1, b""), repr=False)

    @classmethod
    def create(cls, key: bytes, suite: Suite) -> Self:
        """Begin a blob under a new salt, so that no two blobs share a key and nonce."""
        fields = _FIELDS.pack(MAGIC, VERSION, suite.number, FRAME_SIZE, os.urandom(32))
        return cls(suite, fields + _header_mac(key, fields), bytes(key))

    @classmethod
    def from_header(cls, key: bytes, header: bytes) -> Self:
        if not header.startswith(MAGIC):
            raise BlobError("this is not a Strongroom blob")
        if len(header) != HEADER_SIZE:
            raise BlobError("the blob ends inside its header")
        fields, tag = header[: _FIELDS.size], header[_FIELDS.size :]
        _, version, number, frame_size, _ = _FIELDS.unpack(fields)
        if version != VERSION:
            raise BlobError(f"the blob is damaged, or its format ({version}) needs a newer release")
        if not hmac.compare_digest(tag, _header_mac(key, fields)):
            raise WrongKeyError("the key is wrong, or the blob's header is damaged")
        if number not in BY_NUMBER or frame_size != FRAME_SIZE:
            raise BlobError("the blob's cipher suite or frame size needs a newer release")
        return cls(BY_NUMBER[number], header, bytes(key))

    def for_frame(self, frame: int) -> bytes:
        """The cipher, MAC and IV keys of the epoch that holds `frame`, 32 bytes each."""
        epoch, keys = self._latest
        if epoch != frame // EPOCH_FRAMES:
            epoch = frame // EPOCH_FRAMES
            info = b"strongroom/1 epoch" + epoch.to_bytes(8)
            keys = derive(self._key, self.header[: _FIELDS.size], info, EPOCH_KEYS_SIZE)
            self._latest = epoch, keys
        return keys


def _header_mac(key: bytes, fields: bytes) -> bytes:
    if len(key) != KEY_SIZE:
        raise ValueError(f"A key is {KEY_SIZE} bytes, not {len(key)}.")
    return mac(derive(bytes(key), fields, b"strongroom/1 header", 32), fields)
