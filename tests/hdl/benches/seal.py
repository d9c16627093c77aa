"""SEAL 3.0. A key takes 13,000 clocks to set up, so each test makes the most of few keys."""

import hashlib

import cocotb
from cocotb.triggers import ClockCycles

from offload.devices.reference import ReferenceDevice
from offload.suites import SUITES
from tests.hdl.benches.common import LONG, offer, report
from tests.hdl.benches.keystream import Core, Frame

test = cocotb.test(timeout_time=2, timeout_unit="ms")


class Seal(Core):
    key_size = 20
    fields = ("index",)
    sweep_clocks = 784

    def expected(self, key, frame):
        index = frame.fields["index"].to_bytes(4)
        return ReferenceDevice().bare(SUITES["seal"], key, index, frame.data)


async def keystream_digest(core, key, index, size):
    await core.load_key(key)
    frame = Frame({"index": index}, bytes(size))
    await core.run([frame])
    return hashlib.sha256(frame.output).hexdigest()


@test
async def published_vector(dut):
    core = await Seal.started(dut)
    key = bytes.fromhex("67452301efcdab8998badcfe10325476c3d2e1f0")
    digest = await keystream_digest(core, key, 0x013577AF, 4096)
    assert digest == "e1ea8e58365c93b17ab09343f37250fa4c3c30ca3e2bd4e8dbc830758d9c3c9f"


@test
async def cryptopp_streams(dut):
    core = await Seal.started(dut)
    digest = await keystream_digest(core, bytes(range(20)), 0, 65536)
    assert digest == "dfbc45b5f6db933e2b0a2ccf542a7d0e9955703b116c0324f7fc875e4fa61cce"
    digest = await keystream_digest(core, bytes(20), 0xFFFFFFFF, 4096)
    assert digest == "73c1ab9fba467fdcd6229b419b6cd6a91c5bc41c7e62dda6b7808240d4311998"


@test
async def seams_and_stalls(dut):
    core = await Seal.started(dut)
    await core.load_key()
    await core.check_sizes([0, 1, 15, 16, 17, 1025] + [1023, 1024] * LONG, 0.5)
    # The step to the next index, with a carry through all of it.
    await core.check([core.frame(4097, index=2**31 - 1)])


@test
async def new_key_drops_keystream_made_ahead(dut):
    core = await Seal.started(dut)
    await core.load_key()
    await core.check([core.frame(16, index=7)], stall_share=0.8)
    await core.check_key_goes_before_start(40)
    await core.check([core.frame(40, index=7)])


@test
async def resets(dut):
    """In the sweep, in key set-up, and in mid-frame."""
    core = await Seal.started(dut)
    await ClockCycles(dut.clk, 100)
    await core.reset()
    await offer(dut, "key", key=bytes(range(20)))
    await ClockCycles(dut.clk, 245)
    await core.reset()
    await core.load_key()
    await core.check_sizes([100], 0.3)
    await core.check_reset(100, 100)


@test
async def wipe(dut):
    core = await Seal.started(dut)
    await core.check_wipe(100)


@test
async def rate(dut):
    """Every engine at once, each on its own index and data."""
    core = await Seal.started(dut)
    set_up = await core.load_key()
    assert set_up <= 159 * 83 + 1
    size = 8192 if LONG else 4096 if core.lanes == 1 else 1040
    frames = [core.frame(size) for _ in range(core.lanes)]
    await core.check(*([frame] for frame in frames))
    clocks = max(frame.beat_times[-1] for frame in frames) - min(frame.started for frame in frames)
    assert size / clocks >= 1.05
    report(
        "seal",
        "1 engine" if core.lanes == 1 else f"{core.lanes} engines",
        round(core.lanes * size / clocks, 2),
        f"start to last beat of {size:,} bytes on each engine",
        latency=frames[0].latency,
        key_clocks=set_up,
    )
