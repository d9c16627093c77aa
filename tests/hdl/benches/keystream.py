"""A driver and the checks that the stream ciphers share: 3-DES, ChaCha20 and SEAL.

SEAL packs many streams into each port, so the driver works in lanes. The other cores have one.
"""

import random
from collections import deque
from dataclasses import dataclass, field

from cocotb.triggers import ClockCycles, RisingEdge

from tests.hdl.benches.common import (
    WIPE_CLOCKS,
    differences,
    now,
    offer,
    reset,
    stalls,
    start_clock,
    stored_state,
)

BEAT_PORTS = ("tdata", "tkeep", "tlast")


@dataclass
class Frame:
    fields: dict[str, int]
    data: bytes
    output: bytearray = field(default_factory=bytearray)
    started: int = 0
    beat_times: list[int] = field(default_factory=list)

    @property
    def latency(self):
        return self.beat_times[0] - self.started

    @property
    def rate(self):
        """Bytes a clock, from the start's handshake to the last beat's."""
        return len(self.data) / (self.beat_times[-1] - self.started)


class Lane:
    """Feeds frames to one stream, each offered as early as can be, and checks the protocol."""

    def __init__(self, frames, width, stall_share):
        self.width = width
        self.to_start = deque(frames)
        self.to_send = deque((frame, beat) for frame in frames for beat in self.beats(frame.data))
        self.to_receive = self.to_send.copy()
        self.start_stalls, self.send_stalls, self.receive_stalls = (
            stalls(stall_share) for _ in range(3)
        )
        self.starting = self.sending = self.receiving = self.in_frame = False
        self.held = None

    def beats(self, data):
        for at in range(0, len(data) or 1, self.width):
            part = data[at : at + self.width]
            padded = part + random.randbytes(self.width - len(part))
            yield int.from_bytes(padded, "little"), 2 ** len(part) - 1, at + self.width >= len(data)

    def inputs(self):
        """What to drive on this clock. Ports left out carry noise."""
        self.starting |= bool(self.to_start) and not next(self.start_stalls)
        self.sending |= bool(self.to_send) and not next(self.send_stalls)
        self.receiving = not next(self.receive_stalls)
        ports = {
            "start_valid": self.starting,
            "s_axis_tvalid": self.sending,
            "m_axis_tready": self.receiving,
        }
        if self.starting:
            ports |= self.to_start[0].fields
        if self.sending:
            beat = zip(BEAT_PORTS, self.to_send[0][1], strict=True)
            ports |= {f"s_axis_{name}": value for name, value in beat}
        return ports

    def observe(self, start_ready, send_ready, beat):
        assert self.in_frame or not send_ready, "ready for data outside a frame"
        assert self.held in (None, beat), "a stalled beat changed"
        if self.starting and start_ready:
            assert not self.in_frame
            self.to_start.popleft().started = now()
            self.starting, self.in_frame = False, True
        if self.sending and send_ready:
            _, (_, _, last) = self.to_send.popleft()
            self.sending, self.in_frame = False, not last
        self.held = None if self.receiving else beat
        if beat and self.receiving:
            frame, (_, keep, last) = self.to_receive.popleft()
            assert beat[1:] == (keep, last)
            assert beat[0] >> 8 * keep.bit_length() == 0, "bytes outside tkeep"
            frame.output += beat[0].to_bytes(keep.bit_length(), "little")
            frame.beat_times.append(now())


class Core:
    """A core under test. Subclasses give its start fields and its oracle."""

    key_size: int
    fields: tuple[str, ...]
    sweep_clocks = 0

    def expected(self, key, frame):
        raise NotImplementedError

    def __init__(self, dut):
        self.dut = dut
        self.lanes = len(dut.start_valid)
        self.width = len(dut.s_axis_tkeep) // self.lanes
        self.key = None
        names = (*self.fields, *(f"s_axis_{name}" for name in BEAT_PORTS))
        names += ("start_valid", "s_axis_tvalid", "m_axis_tready")
        self.bits = {name: len(getattr(dut, name)) // self.lanes for name in names}

    @classmethod
    async def started(cls, dut):
        core = cls(dut)
        start_clock(dut)
        await core.reset()
        return core

    async def reset(self, clocks=1):
        for name in ("key", "key_valid", *self.bits):
            getattr(self.dut, name).value = 0
        await reset(self.dut, clocks)

    async def load_key(self, key=None):
        """Returns the clocks from the key's handshake until a frame may start."""
        self.key = key or random.randbytes(self.key_size)
        await offer(self.dut, "key", key=self.key)
        taken = now()
        self.dut.key.value = random.getrandbits(8 * self.key_size)
        await RisingEdge(self.dut.clk)
        if not self.dut.key_ready.value:
            await RisingEdge(self.dut.key_ready)
            await RisingEdge(self.dut.clk)
        return now() - taken

    def frame(self, size, **fields):
        """Random data. The top bit of each random field is clear, so that no counter wraps."""
        chosen = {name: random.getrandbits(self.bits[name] - 1) for name in self.fields}
        return Frame(chosen | fields, random.randbytes(size))

    async def run(self, *frames_by_lane, stall_share=0, stop_after=None):
        """Run a list of frames on each lane, to their end or for `stop_after` clocks."""
        idle = [[]] * (self.lanes - len(frames_by_lane))
        lanes = [Lane(frames, self.width, stall_share) for frames in (*frames_by_lane, *idle)]
        noise = {name: random.getrandbits(bits) for name, bits in self.bits.items()}
        driven, began = {}, now()
        while any(lane.to_receive for lane in lanes) and now() - began != stop_after:
            inputs = [noise | lane.inputs() for lane in lanes]
            for name, bits in self.bits.items():
                value = sum(ports[name] << bits * n for n, ports in enumerate(inputs))
                if driven.get(name) != value:
                    getattr(self.dut, name).value = driven[name] = value
            await RisingEdge(self.dut.clk)
            self.observe(lanes)

    def observe(self, lanes):
        dut = self.dut
        start_ready, send_ready = int(dut.start_ready.value), int(dut.s_axis_tready.value)
        if valid := int(dut.m_axis_tvalid.value):
            ports = [
                (int(getattr(dut, f"m_axis_{name}").value), self.bits[f"s_axis_{name}"])
                for name in BEAT_PORTS
            ]
        if any(lane.in_frame for lane in lanes):
            assert not dut.key_ready.value, "ready for a key in mid-frame"
        for n, lane in enumerate(lanes):
            beat = None
            if valid >> n & 1:
                beat = tuple(value >> bits * n & (1 << bits) - 1 for value, bits in ports)
            lane.observe(start_ready >> n & 1, send_ready >> n & 1, beat)

    async def check(self, *frames_by_lane, stall_share=0):
        await self.run(*frames_by_lane, stall_share=stall_share)
        for frames in frames_by_lane:
            for frame in frames:
                assert frame.output == self.expected(self.key, frame), (len(frame.data), frame)

    async def check_sizes(self, sizes, stall_share):
        """Frames of these sizes on every lane, in a different order on each."""
        orders = (random.sample(sizes, len(sizes)) for _ in range(self.lanes))
        frames = [[self.frame(size) for size in order] for order in orders]
        await self.check(*frames, stall_share=stall_share)

    async def abandon_frames(self, clocks):
        frames = [[self.frame(16 * clocks + 16)] for _ in range(self.lanes)]
        await self.run(*frames, stall_share=0.2, stop_after=clocks)

    async def check_reset(self, after_clocks, size):
        """One clock of reset in mid-frame ends the frame and forgets the key."""
        await self.abandon_frames(after_clocks)
        await self.reset()
        for name in ("m_axis_tvalid", "s_axis_tready", "start_ready"):
            assert getattr(self.dut, name).value == 0, name
        await self.load_key()
        await self.check_sizes([size], 0.3)

    async def check_key_goes_before_start(self, size):
        """A key and a start are offered on the same clock."""
        await RisingEdge(self.dut.clk)
        self.dut.start_valid.value = 1
        self.key = random.randbytes(self.key_size)
        await offer(self.dut, "key", key=self.key)
        assert self.dut.start_ready.value == 0
        await self.check([self.frame(size)])

    async def check_wipe(self, busy_clocks):
        before, after = [], []
        for extra in (0, 17):
            await self.load_key()
            await self.abandon_frames(busy_clocks + extra)
            before.append(stored_state(self.dut))
            await self.reset(WIPE_CLOCKS)
            await ClockCycles(self.dut.clk, self.sweep_clocks + 1)
            after.append(stored_state(self.dut))
        assert differences(*before)
        assert not differences(*after)
