"""Benches for aes_gcm."""

import itertools
import random
from dataclasses import dataclass

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiStreamFrame

from offload.devices.reference import ReferenceDevice
from offload.suites import SUITES
from tests.hdl.benches import common
from tests.hdl.benches.common import LONG
from tests.vectors import records, unhex

bench = cocotb.test(timeout_time=20 if LONG else 1, timeout_unit="ms")


@dataclass
class Case:
    nonce: bytes
    aad: bytes
    data: bytes
    expected: bytes
    """The data out, then the tag."""
    decrypt: bool = False

    def inverse(self):
        return Case(
            self.nonce, self.aad, self.expected[:-16], self.data + self.expected[-16:], True
        )


class Core:
    def __init__(self, dut):
        self.dut = dut
        self.bits = int(dut.KEY_BITS.value)
        self.unrolled = bool(dut.UNROLLED.value)
        self.quiet()
        common.start_clock(dut)
        self.source, self.sink = common.streams(dut)

    def quiet(self):
        for name in ("key", "key_valid", "nonce", "decrypt", "start_valid"):
            getattr(self.dut, name).value = 0
        for name in ("tdata", "tkeep", "tuser", "tlast"):
            getattr(self.dut, f"s_axis_{name}").value = 0

    def stall(self):
        self.source.set_pause_generator(common.stalls())
        self.sink.set_pause_generator(common.stalls(0.5))

    async def load(self, key=None):
        self.key = key or random.randbytes(self.bits // 8)
        await common.offer(self.dut, "key", key=self.key)
        self.dut.key.value = random.getrandbits(self.bits)

    def case(self, aad_length, length, decrypt=False):
        nonce, aad, data = map(random.randbytes, (12, aad_length, length))
        sealed = ReferenceDevice().bare(SUITES[f"aes-{self.bits}-gcm"], self.key, nonce, data, aad)
        case = Case(nonce, aad, data, sealed)
        return case.inverse() if decrypt else case

    async def send(self, case, empty_beats=False):
        """Queue the beats, with noise outside tkeep, and start the frame."""
        data, keep, user = b"", [], []
        for section, associated in ((case.aad, 1), (case.data, 0)):
            padding = -len(section) % 16 if section or not empty_beats else 16
            data += section + random.randbytes(padding)
            keep += [1] * len(section) + [0] * padding
            user += [associated] * (len(section) + padding)
        if not data:
            data, keep, user = random.randbytes(16), [0] * 16, [random.getrandbits(1)] * 16
        self.source.send_nowait(AxiStreamFrame(data, tkeep=keep, tuser=user))
        await common.offer(self.dut, "start", nonce=case.nonce, decrypt=case.decrypt)
        self.dut.nonce.value = random.getrandbits(96)
        self.dut.decrypt.value = not case.decrypt

    async def check(self, case):
        frame = await self.sink.recv(compact=False)
        length, padding = len(case.data), -len(case.data) % 16
        assert bytes(frame.tdata) == case.expected[:-16] + bytes(padding) + case.expected[-16:]
        assert frame.tkeep == [1] * length + [0] * padding + [1] * 16

    async def run(self, cases, **how):
        for case in cases:
            await self.send(case, **how)
        for case in cases:
            await self.check(case)


async def ready(dut):
    core = Core(dut)
    await common.reset(dut, common.WIPE_CLOCKS)
    return core


@bench
async def nist_vectors(dut):
    core = await ready(dut)
    found = [
        unhex(record, "key", "iv", "aad", "pt", "ct", "tag")
        for record in records(f"AES/GCM/gcmEncryptExtIV{core.bits}.rsp", "Tag")
        if (len(record["iv"]), len(record["tag"])) == (24, 32)
    ]
    assert len(found) == 375
    for key, nonce, aad, plaintext, ciphertext, tag in found[:: 1 if LONG else 90]:
        await core.load(key)
        case = Case(nonce, aad, plaintext, ciphertext + tag)
        await core.run([case, case.inverse()])


@bench
async def seams_with_stalls(dut):
    core = await ready(dut)
    core.stall()
    await core.load()
    sizes = (0, 1, 15, 16, 17, 31, 32, 33)
    if LONG:
        shapes = [(aad, data) for aad in sizes for data in range(35)]
    else:
        shapes = [(0, 0), (0, 1), (1, 0), (15, 16), (16, 17), (17, 15), (32, 0), (8, 33)]
    await core.run([core.case(*shape, decrypt=random.random() < 0.5) for shape in shapes])
    await core.run([core.case(*shape) for shape in [(0, 17), (17, 0), (0, 0)]], empty_beats=True)


@bench
async def a_new_key_leaves_frames_in_flight_alone(dut):
    core = await ready(dut)
    core.stall()
    cases = []
    for _ in range(40 if LONG else 4):
        await core.load()
        cases.append(core.case(random.randrange(17), random.randrange(40)))
        await core.send(cases[-1])
    for case in cases:
        await core.check(case)


@bench
async def a_key_offered_with_a_start_goes_first(dut):
    core = await ready(dut)
    await core.load()
    await core.run([core.case(0, 0)])
    core.key = random.randbytes(core.bits // 8)
    cocotb.start_soon(core.load(core.key))
    await core.run([core.case(0, 1)])


@bench
async def a_beat_comes_out_unprompted_and_holds(dut):
    core = await ready(dut)
    await core.load()
    core.source.pause = core.sink.pause = True
    case = core.case(0, 48)
    await core.send(case)
    core.source.pause = False
    await RisingEdge(dut.s_axis_tvalid)
    core.source.pause = True
    await ClockCycles(dut.clk, 60)
    for _ in range(3):
        assert dut.m_axis_tvalid.value
        assert dut.m_axis_tdata.value == int.from_bytes(case.expected[:16], "little")
        await RisingEdge(dut.clk)
    assert not core.source.idle()
    core.source.pause = core.sink.pause = False
    await core.check(case)


@bench
async def resets_in_mid_frame(dut):
    core = await ready(dut)
    core.stall()
    span = 40 if core.unrolled else 200
    for clocks in range(1, span, 1 if LONG else span // 3):
        await core.load()
        await core.send(core.case(20, 40))
        await ClockCycles(dut.clk, clocks)
        core.source.clear()
        await common.reset(dut)
        core.sink.clear()
        assert not any(s.value for s in (dut.m_axis_tvalid, dut.s_axis_tready, dut.start_ready))
        await core.load()
        await core.run([core.case(3, 20)])


@bench
async def a_long_reset_wipes_everything(dut):
    core = await ready(dut)
    before, after = [], []
    for length in (70, 90):
        await core.load()
        await core.send(core.case(length - 60, length))
        await RisingEdge(dut.m_axis_tvalid)
        before.append(common.stored_state(dut))
        dut.rst.value = 1
        await RisingEdge(dut.clk)
        core.quiet()
        await common.reset(dut, common.WIPE_CLOCKS - 1)
        await ClockCycles(dut.clk, 32)  # The round keys are overwritten one by one.
        after.append(common.stored_state(dut))
    assert any("hasher.key_reg" in name for name in common.differences(*before))
    assert common.differences(*after) == []


@bench
async def lengths_fill_32_bits(dut):
    """Four gigabytes can't be simulated, so the counts are preset as if zeros had been hashed."""
    core = await ready(dut)
    await core.load()
    case = core.case(0, 0)
    await core.run([case])
    aad_length, length = 0xFFFFFFFF, 0xA1B2C3D4
    dut.associated_length_reg.value, dut.data_length_reg.value = aad_length, length
    suite = SUITES[f"aes-{core.bits}-cbc"]
    factor = int.from_bytes(ReferenceDevice().bare(suite, core.key, bytes(16), bytes(16)))
    tag, lengths = int.from_bytes(case.expected), 8 * aad_length << 64 | 8 * length
    for bit in reversed(range(128)):  # Algorithm 1 of SP 800-38D.
        tag ^= factor * (lengths >> bit & 1)
        factor = factor >> 1 ^ (0xE1 << 120) * (factor & 1)
    await core.run([Case(case.nonce, b"", b"", tag.to_bytes(16))])


@bench
async def rate(dut):
    """From one tag to the next, with frames back to back: so every gap is counted."""
    core = await ready(dut)
    await core.load()
    size = 65536 if LONG else 512 if core.unrolled else 96
    cases = [core.case(0, 16), core.case(0, size), core.case(0, size, True), core.case(size, 0)]

    async def send_all():
        for case in cases:
            await core.send(case)

    cocotb.start_soon(send_all())
    ends = []
    for case in cases:
        await core.check(case)
        ends.append(common.now())
    clocks = max(end - start for start, end in itertools.pairwise(ends))
    beats = size // 16
    assert clocks <= (beats + 5 if core.unrolled else 33 * (beats + 2))
    if LONG:
        method = "64 KiB frames back to back; the slowest of encrypt, decrypt and GMAC"
        common.report("aes_gcm", f"AES-{core.bits}", size / clocks, method)
