"""Packets to bytes and back. No I/O."""

import struct
import zlib
from dataclasses import dataclass, field
from enum import IntEnum

from offload.errors import DeviceError

SYNC = 0xA5
MOST_PAYLOAD = 1024
_HEADER = struct.Struct(">BBBHH")
_CRC_SIZE = 4
OVERHEAD = _HEADER.size + _CRC_SIZE

FILLER = b"\xff" * (MOST_PAYLOAD + OVERHEAD)
"""Ends whatever packet the board thinks that it is in, and lets its UART find a start bit."""


class LinkError(DeviceError):
    """The session has failed, but a new one may succeed."""


class Kind(IntEnum):
    HELLO = 0x01
    JOBS = 0x02
    WIPE = 0x03
    GREETING = 0x81
    RESULTS = 0x82
    WIPED = 0x83
    FAULT = 0x84


@dataclass(frozen=True, slots=True)
class Packet:
    kind: int
    number: int = 0
    argument: int = 0
    payload: bytes = field(default=b"", repr=False)

    def __bytes__(self) -> bytes:
        header = _HEADER.pack(SYNC, self.kind, self.number, self.argument, len(self.payload))
        body = header + self.payload
        return body + zlib.crc32(body[1:]).to_bytes(_CRC_SIZE, "little")


class Decoder:
    """Cuts a stream into packets. Bytes between packets are passed over."""

    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, data: bytes) -> None:
        self._held += data

    @property
    def needed(self) -> int:
        """No packet can be complete in fewer bytes than this."""
        return max(1, min(self._size(), len(FILLER)) - len(self._held))

    def take(self) -> Packet | None:
        """The next packet, if it is all there. A damaged one raises `LinkError`."""
        self._skip_to(bytes([SYNC]))
        size = self._size()
        if size <= len(FILLER) and len(self._held) < size:
            return None
        if size <= len(FILLER):
            _, kind, number, argument, _ = _HEADER.unpack_from(self._held)
            payload = bytes(self._held[_HEADER.size : size - _CRC_SIZE])
            packet = Packet(kind, number, argument, payload)
            if bytes(packet) == self._held[:size]:
                del self._held[:size]
                return packet
        del self._held[0]
        raise LinkError("a packet from the board was damaged")

    def hunt(self, kind: Kind, token: int) -> Packet | None:
        """Pass over everything, half packets too, up to the answer that bears this token."""
        if self._skip_to(bytes(Packet(kind, 0, token))[: _HEADER.size - 2]):
            return self.take()
        return None

    def _skip_to(self, start: bytes) -> bool:
        at = self._held.find(start)
        del self._held[: at if at >= 0 else max(0, len(self._held) - len(start) + 1)]
        return at >= 0

    def _size(self) -> int:
        if len(self._held) < _HEADER.size:
            return OVERHEAD
        return OVERHEAD + int.from_bytes(self._held[_HEADER.size - 2 : _HEADER.size])
