"""aes_core, and what the benches of the cores built on it share."""

import random
from dataclasses import dataclass

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiStreamFrame
from Crypto.Cipher import AES

from tests.hdl.benches.common import (
    LONG,
    WIPE_CLOCKS,
    differences,
    now,
    offer,
    reset,
    stalls,
    start_clock,
    stored_state,
    streams,
)
from tests.vectors import records, unhex

SWEEP_CLOCKS = 30
"""How long the round keys outlast a reset."""


def sample(cases, count):
    """A few cases from all over the list, or every one of them in a long run."""
    assert len(cases) >= count
    return cases if LONG else cases[:: len(cases) // count][:count]


def nist_records(mode, bits):
    return [
        record
        for kind in ("GFSbox", "KeySbox", "VarKey", "VarTxt", "MMT")
        for record in records(f"AES/{mode}/{mode}{kind}{bits}.rsp", "CIPHERTEXT")
    ]


async def wiped_state(dut):
    """The state before a wipe, and after it."""
    before = stored_state(dut)
    await reset(dut, WIPE_CLOCKS)
    await ClockCycles(dut.clk, SWEEP_CLOCKS + 2)
    return before, stored_state(dut)


def check_wipe(one, other):
    assert differences(one[0], other[0])
    assert differences(one[1], other[1]) == []


def watch_output(dut, *fields):
    """Fail the test if a beat that is offered changes or is withdrawn before it is taken."""
    signals = [getattr(dut, f"m_axis_{name}") for name in ("tvalid", "tdata", "tlast", *fields)]

    async def watch():
        held = None
        while True:
            await RisingEdge(dut.clk)
            assert held is None or held == [signal.value for signal in signals]
            waiting = dut.m_axis_tvalid.value and not dut.m_axis_tready.value and not dut.rst.value
            held = [signal.value for signal in signals] if waiting else None

    cocotb.start_soon(watch())


@dataclass
class Beat:
    clock: int
    data: bytes
    marks: tuple


class Blocks:
    """Notes every block that goes in or out, and the key that each ought to get."""

    def __init__(self, dut, core):
        self.dut, self.core = dut, core
        self.bits, self.decrypt = int(dut.KEY_BITS.value), int(dut.DECRYPT.value)
        self.rounds = self.bits // 32 + 6
        self.taken, self.given, self.keys = [], [], []

    async def start(self):
        start_clock(self.dut)
        self.source, self.sink = streams(self.dut)
        await reset(self.dut)
        watch_output(self.dut, "tuser")
        cocotb.start_soon(self._watch())
        return self

    async def _watch(self):
        live = latest = None
        while True:
            await RisingEdge(self.dut.clk)
            if self.dut.rst.value:
                self.taken, self.given, self.keys = [], [], []
                live = latest = None
                continue
            if self.core.key_ready.value:
                live = latest
                if self.core.key_valid.value:
                    latest = self.core.key.value.to_bytes(byteorder="big")
            if self._note(self.source.bus, self.taken):
                self.keys.append(live)
            self._note(self.sink.bus, self.given)

    @staticmethod
    def _note(bus, beats):
        if moved := bus.tvalid.value and bus.tready.value:
            data = bus.tdata.value.to_bytes(byteorder="little")
            beats.append(Beat(now(), data, (int(bus.tuser.value), int(bus.tlast.value))))
        return moved

    def random_key(self):
        return random.randbytes(self.bits // 8)

    def send(self, count):
        users = [random.getrandbits(len(self.dut.s_axis_tuser)) for _ in range(count)]
        tuser = [user for user in users for _ in range(16)]
        self.source.send_nowait(AxiStreamFrame(random.randbytes(16 * count), tuser=tuser))

    def cipher(self, key, data):
        aes = AES.new(key, AES.MODE_ECB)
        return aes.decrypt(data) if self.decrypt else aes.encrypt(data)

    async def check(self, count):
        while len(self.given) < count:
            await RisingEdge(self.dut.clk)
        await ClockCycles(self.dut.clk, self.rounds + 2)
        assert len(self.given) == count
        for key, taken, given in zip(self.keys, self.taken, self.given, strict=True):
            assert (given.data, given.marks) == (self.cipher(key, taken.data), taken.marks)

    def timing(self):
        """The clocks from one block to the next, and from in to out: every value seen."""
        gaps = {b.clock - a.clock for a, b in zip(self.taken, self.taken[1:], strict=False)}
        return gaps, {b.clock - a.clock for a, b in zip(self.taken, self.given, strict=True)}


async def start(dut):
    dut.key_valid.value = 0
    return await Blocks(dut, dut).start()


async def load_key(dut, key):
    await offer(dut, "key", key=key)
    dut.key.value = 0
    await RisingEdge(dut.key_ready)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def nist_vectors(dut):
    blocks = await start(dut)
    for record in sample(nist_records("ECB", blocks.bits), 4):
        key, data, expected = unhex(record, "key", "plaintext", "ciphertext")
        if blocks.decrypt:
            data, expected = expected, data
        await load_key(dut, key)
        await blocks.source.send(data)
        assert (await blocks.sink.recv()).tdata == expected


@cocotb.test(timeout_time=20, timeout_unit="us")
async def rate_and_latency(dut):
    blocks = await start(dut)
    count, gap = (70, 1) if dut.UNROLLED.value else (4, blocks.rounds + 1)
    blocks.send(count)
    await load_key(dut, blocks.random_key())
    if dut.UNROLLED.value:
        for _ in range(2):
            await offer(dut, "key", key=blocks.random_key())
    await blocks.check(count)
    assert blocks.timing() == ({gap}, {blocks.rounds})
    assert len(set(blocks.keys)) >= (2 if dut.UNROLLED.value else 1)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def keys_change_among_stalls(dut):
    blocks = await start(dut)
    blocks.source.set_pause_generator(stalls())
    blocks.sink.set_pause_generator(stalls(0.5))
    count = 0
    for pause in (0, 0, 0, 45, 0, 60, 0):
        await offer(dut, "key", key=blocks.random_key())
        length = 12 if dut.UNROLLED.value else 2
        blocks.send(length)
        count += length
        await ClockCycles(dut.clk, pause)
    await blocks.check(count)
    assert len(set(blocks.keys)) >= 3


@cocotb.test(timeout_time=20, timeout_unit="us")
async def keys_wait_for_stalled_blocks(dut):
    blocks = await start(dut)
    blocks.sink.pause = True
    await load_key(dut, blocks.random_key())
    blocks.send(20 if dut.UNROLLED.value else 2)

    async def change_twice():
        await ClockCycles(dut.clk, 20)
        for _ in range(2):
            await offer(dut, "key", key=blocks.random_key())

    cocotb.start_soon(change_twice())
    await ClockCycles(dut.clk, 100)
    blocks.sink.pause = False
    await blocks.check(20 if dut.UNROLLED.value else 2)
    assert len(set(blocks.keys)) == 2


@cocotb.test(timeout_time=50, timeout_unit="us")
async def resets(dut):
    blocks = await start(dut)
    # In the expansion, with the first block under way, and with the output stalled.
    for clocks in (5, 2 * blocks.rounds + 8, 4 * blocks.rounds):
        blocks.sink.pause = True
        blocks.send(20)
        await offer(dut, "key", key=blocks.random_key())
        await ClockCycles(dut.clk, clocks)
        await reset(dut)
        assert (dut.key_ready.value, dut.s_axis_tready.value, dut.m_axis_tvalid.value) == (1, 0, 0)
    blocks.sink.pause = False
    blocks.send(2)
    await ClockCycles(dut.clk, SWEEP_CLOCKS + 4)
    assert blocks.taken == []
    await load_key(dut, blocks.random_key())
    await blocks.check(2)


@cocotb.test(timeout_time=20, timeout_unit="us")
async def wipe(dut):
    blocks = await start(dut)
    blocks.sink.pause = True
    states = []
    for clocks in (20, 23):
        await load_key(dut, blocks.random_key())
        blocks.send(20)
        await ClockCycles(dut.clk, clocks)
        states.append(await wiped_state(dut))
    check_wipe(*states)
