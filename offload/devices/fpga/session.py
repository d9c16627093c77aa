"""The host's side of one session: numbers, credits and results. No I/O, and no clock."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from offload.devices.fpga.builds import suites_in
from offload.devices.fpga.jobs import Job
from offload.devices.fpga.packets import MOST_PAYLOAD, Kind, LinkError, Packet
from offload.errors import DeviceError

VERSION = 1
LEAST_WINDOW = 2 * MOST_PAYLOAD
"""Two packets, since the board may hold back the credit for one."""

_GREETING = struct.Struct(">BBHHI")
_FAULTS = {
    1: "the board was reset",
    2: "the board received a damaged packet",
    3: "the board missed a packet",
    4: "the board's buffer overran",
    5: "the board refused a job",
}


@dataclass(frozen=True, slots=True)
class Greeting:
    suites: tuple[str, ...]
    window: int
    clock_hz: int
    was_reset: bool

    @classmethod
    def parse(cls, payload: bytes) -> Self:
        if payload and payload[0] != VERSION:
            raise DeviceError(
                f"its bitstream speaks protocol {payload[0]}, and this release speaks {VERSION}. "
                "Flash one that was built from this release"
            )
        if len(payload) < _GREETING.size:
            raise LinkError("the board's greeting was too short")
        _, flags, mask, window, clock_khz = _GREETING.unpack_from(payload)
        if window < LEAST_WINDOW or not clock_khz:
            raise LinkError("the board's greeting made no sense")
        return cls(suites_in(mask), window, 1000 * clock_khz, bool(flags & 1))


class Session:
    """The exchange after the greeting. Each job's result is added to `results` once it is whole."""

    def __init__(self, jobs: Sequence[Job], window: int) -> None:
        self.results: list[bytes] = []
        self._sizes = [job.result_size for job in jobs]
        self._stream = b"".join(map(bytes, jobs))
        self._window = window
        self._sent = self._credited = self._packets_sent = 0
        self._packets_received = 1
        self._partial = bytearray()
        self._collect()

    @property
    def finished(self) -> bool:
        return len(self.results) == len(self._sizes)

    def to_send(self) -> bytes:
        """All the packets that the board has room for."""
        packets = []
        while payload := self._stream[self._sent : self._sent + MOST_PAYLOAD]:
            if self._sent + len(payload) > self._credited + self._window:
                break
            packets.append(bytes(Packet(Kind.JOBS, self._packets_sent % 256, 0, payload)))
            self._sent += len(payload)
            self._packets_sent += 1
        return b"".join(packets)

    def receive(self, packet: Packet) -> None:
        """Take a packet that brings the session forward, or raise `LinkError`."""
        if packet.kind == Kind.FAULT:
            raise LinkError(_FAULTS.get(packet.argument, "the board reported a fault"))
        if packet.number != self._packets_received % 256:
            raise LinkError("a packet from the board was lost")
        credit = (packet.argument - self._credited) % 2**16
        believable = (credit or packet.payload) and self._credited + credit <= self._sent
        if packet.kind != Kind.RESULTS or not believable:
            raise LinkError("a packet from the board made no sense")
        self._packets_received += 1
        self._credited += credit
        self._partial += packet.payload
        self._collect()
        if self.finished and self._partial:
            raise LinkError("the board sent more than was asked for")

    def _collect(self) -> None:
        while not self.finished and len(self._partial) >= (size := self._sizes[len(self.results)]):
            self.results.append(bytes(self._partial[:size]))
            del self._partial[:size]
