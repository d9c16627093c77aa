"""Drives aes_cbc and aes_ccm, whose frames interleave beat by beat."""

import itertools
import random
from collections import deque
from dataclasses import dataclass

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from tests.hdl.benches.aes import check_wipe, watch_output, wiped_state
from tests.hdl.benches.common import now, offer, reset, stalls, start_clock


@dataclass
class Frame:
    start: dict
    """The fields of its start handshake."""
    beats: list[dict]
    """The s_axis fields of each beat, apart from tid and tlast."""
    expected: list[bytes]
    """The beats that must come out."""


def blocks_of(data):
    return [data[at : at + 16] for at in range(0, len(data), 16)]


class Mode:
    def __init__(self, dut, start_fields, beat_fields):
        self.dut = dut
        self.bits, self.ids = int(dut.KEY_BITS.value), int(dut.FRAMES.value)
        self.inputs = ["key", "key_valid", "start_id", "start_valid", *start_fields]
        self.inputs += [f"s_axis_{name}" for name in ("tid", "tlast", "tvalid", *beat_fields)]
        self.has_keep = "tkeep" in beat_fields
        self.tasks = []

    async def start(self):
        self.stop()
        start_clock(self.dut)
        await reset(self.dut)
        watch_output(self.dut, "tid", *(["tkeep"] if self.has_keep else []))
        return self

    def stop(self):
        for task in self.tasks:
            task.cancel()
        for name in (*self.inputs, "m_axis_tready"):
            getattr(self.dut, name).value = 0

    async def load_key(self, key=None):
        key = key or random.randbytes(self.bits // 8)
        await offer(self.dut, "key", key=key)
        self.dut.key.value = 0
        return key

    def launch(self, frames, *, stalling=False):
        """Deal the frames out to the ids. Returns the task that checks the output."""
        lanes = [frames[lane :: self.ids] for lane in range(self.ids)]
        self.pending = [deque() for _ in lanes]
        pauses = stalls if stalling else lambda: itertools.repeat(False)
        self.tasks = [
            cocotb.start_soon(job)
            for job in (
                self._start(frames, pauses()),
                self._send(pauses(), stalling),
                self._receive(lanes, pauses()),
            )
        ]
        return self.tasks[-1]

    async def run(self, frames, *, stalling=False):
        """Returns the clocks from the first start to the last beat out."""
        await self.launch(frames, stalling=stalling)
        self.stop()
        return now() - self.began

    async def _pause(self, pauses):
        while next(pauses):
            await RisingEdge(self.dut.clk)

    async def _start(self, frames, pauses):
        for number, frame in enumerate(frames):
            await self._pause(pauses)
            lane = number % self.ids
            await offer(self.dut, "start", start_id=lane, **frame.start)
            for name in frame.start:
                port = getattr(self.dut, name)
                port.value = random.getrandbits(len(port))
            if number == 0:
                self.began = now()
            self.pending[lane].extend(
                {**beat, "tid": lane, "tlast": int(count == len(frame.beats))}
                for count, beat in enumerate(frame.beats, 1)
            )

    async def _send(self, pauses, shuffled):
        dut, lane = self.dut, -1
        while True:
            await self._pause(pauses)
            ready = [other for other in range(self.ids) if self.pending[other]]
            if not ready:
                await RisingEdge(dut.clk)
                continue
            in_turn = next((other for other in ready if other > lane), ready[0])
            lane = random.choice(ready) if shuffled else in_turn
            for name, value in self.pending[lane].popleft().items():
                getattr(dut, f"s_axis_{name}").value = value
            dut.s_axis_tvalid.value = 1
            await RisingEdge(dut.clk)
            while not dut.s_axis_tready.value:
                await RisingEdge(dut.clk)
            dut.s_axis_tvalid.value = 0

    async def _receive(self, lanes, pauses):
        dut = self.dut
        owed = [
            deque(
                (beat.ljust(16, b"\0"), (1 << len(beat)) - 1, count == len(frame.expected))
                for frame in frames
                for count, beat in enumerate(frame.expected, 1)
            )
            for frames in lanes
        ]
        while any(owed):
            dut.m_axis_tready.value = not next(pauses)
            await RisingEdge(dut.clk)
            if dut.m_axis_tvalid.value and dut.m_axis_tready.value:
                data = dut.m_axis_tdata.value.to_bytes(byteorder="little")
                keep = int(dut.m_axis_tkeep.value) if self.has_keep else 0xFFFF
                beat = (data, keep, bool(dut.m_axis_tlast.value))
                assert beat == owed[int(dut.m_axis_tid.value)].popleft()

    # The checks below take `make(key, size)`, which returns a random frame of that many bytes.

    async def check_key_order(self, make):
        """A start waits for the first key, and a key for the open frame but not for a start."""
        dut = self.dut
        old, new = (random.randbytes(self.bits // 8) for _ in range(2))
        receiving = self.launch([make(old, 48), make(new, 16)])
        await ClockCycles(dut.clk, 5)
        assert (dut.start_ready.value, dut.s_axis_tready.value) == (0, 0)
        await self.load_key(old)
        while not dut.start_ready.value:
            await RisingEdge(dut.clk)
        await self.load_key(new)
        await receiving
        self.stop()
        receiving = self.launch([make(old, 16)])
        await self.load_key(old)
        await receiving

    async def check_resets(self, make):
        dut = self.dut
        for clocks in (0, 13, 24):
            key = await self.load_key()
            self.launch([make(key, 64) for _ in range(self.ids)], stalling=clocks > 20)
            await RisingEdge(dut.start_ready)
            await ClockCycles(dut.clk, clocks + 1)
            self.stop()
            await reset(dut)
            handshakes = (dut.key_ready, dut.start_ready, dut.s_axis_tready, dut.m_axis_tvalid)
            assert [signal.value for signal in handshakes] == [1, 0, 0, 0]
        key = await self.load_key()
        await self.run([make(key, 16) for _ in range(self.ids)])

    async def check_wipe(self, make):
        states = []
        for clocks in (40, 43):
            key = await self.load_key()
            self.launch([make(key, 160) for _ in range(self.ids)])
            await RisingEdge(self.dut.start_ready)
            await ClockCycles(self.dut.clk, clocks)
            self.stop()
            states.append(await wiped_state(self.dut))
        check_wipe(*states)
