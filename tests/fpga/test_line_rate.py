"""The share of the line that is payload, counted in simulated time with the real driver and RTL."""

import struct
import subprocess
from collections import deque

import pytest

from offload.devices.fpga.board import Board
from offload.devices.fpga.builds import BUILDS, DEFAULT_BAUD
from offload.devices.fpga.device import FpgaDevice
from offload.devices.fpga.virtual import simulator
from offload.suites import SUITES
from tests.batches import expected, to_seal
from tests.support import F, program

BYTES_PER_TURN = 64


class LockstepPort:
    """The USB chip delays each byte from the board by `latency`, and each one to it by 1 ms."""

    def __init__(self, process, latency):
        self.turns = 0
        self._process, self._sent = process, b""
        self._up, self._down = (
            deque([b""] * round(seconds * DEFAULT_BAUD / 10 / BYTES_PER_TURN))
            for seconds in (0.001, latency)
        )

    def send(self, data):
        self._sent += data

    def receive(self, _):
        self._up.append(self._sent)
        data, self._sent = self._up.popleft(), b""
        self._process.stdin.write(struct.pack("H", len(data)) + data)
        self._process.stdin.flush()
        self._down.append(
            self._process.stdout.read(*struct.unpack("H", self._process.stdout.read(2)))
        )
        self.turns += 1
        return self._down.popleft()


@pytest.mark.parametrize("name", BUILDS["default"])
@pytest.mark.parametrize(
    ("frames", "latency"), [(1, 0.001), pytest.param(16, 0.016, marks=pytest.mark.long)]
)
def test_payload_is_nine_tenths_of_the_line_both_ways_at_once(name, frames, latency):
    program("verilator")
    suite, size, pipe = SUITES[name], frames * F, subprocess.PIPE
    with subprocess.Popen([simulator("default")], stdin=pipe, stdout=pipe) as process:
        board = Board("lockstep", DEFAULT_BAUD, patience=60)
        board._port = port = LockstepPort(process, latency)
        sealed = FpgaDevice("fpga", board).run(to_seal(suite, size))
    assert sealed.data == expected(suite, size)
    share = size / (port.turns * BYTES_PER_TURN)
    print(
        f"{name}, {frames} frames, {latency} s: {share:.1%} of the line, greeting and wipe included"
    )
    assert 0.9 <= share < 1
