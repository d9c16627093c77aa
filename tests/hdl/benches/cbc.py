import random
from functools import partial

import cocotb

from offload.devices.reference import ReferenceDevice
from offload.format import FRAME_SIZE
from offload.suites import SUITES
from tests.hdl.benches.aes import nist_records, sample
from tests.hdl.benches.aes_modes import Frame, Mode, blocks_of
from tests.hdl.benches.common import LONG, report
from tests.vectors import unhex


def frame(dut, iv, plaintext, ciphertext):
    data, expected = (ciphertext, plaintext) if dut.DECRYPT.value else (plaintext, ciphertext)
    beats = [{"tdata": int.from_bytes(block, "little")} for block in blocks_of(data)]
    return Frame({"iv": iv}, beats, blocks_of(expected))


def random_frame(dut, key, size):
    iv, plaintext = random.randbytes(16), random.randbytes(size)
    suite = SUITES[f"aes-{8 * len(key)}-cbc"]
    return frame(dut, iv, plaintext, ReferenceDevice().bare(suite, key, iv, plaintext))


async def start(dut):
    return await Mode(dut, ["iv"], ["tdata"]).start(), partial(random_frame, dut)


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def nist_vectors(dut):
    mode, _ = await start(dut)
    records = nist_records("CBC", mode.bits)
    for record in [*sample(records, 2), records[-8]]:
        await mode.load_key(*unhex(record, "key"))
        await mode.run([frame(dut, *unhex(record, "iv", "plaintext", "ciphertext"))])


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def frames_among_stalls(dut):
    mode, make = await start(dut)
    key = await mode.load_key()
    count = 100 if LONG else 2 * mode.ids + 3
    await mode.run([make(key, 16 * random.randint(1, 4)) for _ in range(count)], stalling=True)


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def rate(dut):
    mode, make = await start(dut)
    key = await mode.load_key()
    size = FRAME_SIZE // mode.ids if LONG else 256
    rate = mode.ids * size / await mode.run([make(key, size) for _ in range(mode.ids)])
    if dut.UNROLLED.value and mode.ids >= 8:
        assert rate >= 6
        variant = f"AES-{mode.bits}, {'decrypting' if dut.DECRYPT.value else 'encrypting'}"
        method = f"{mode.ids} frames of {size:,} bytes in turn, first start to last beat out"
        report("aes_cbc", variant, round(rate, 2), method)
    else:
        assert rate >= 0.98 * 16 / (mode.bits // 32 + 7)


@cocotb.test(timeout_time=20, timeout_unit="us")
async def keys_change_between_frames(dut):
    mode, make = await start(dut)
    await mode.check_key_order(make)


@cocotb.test(timeout_time=50, timeout_unit="us")
async def resets(dut):
    mode, make = await start(dut)
    await mode.check_resets(make)


@cocotb.test(timeout_time=20, timeout_unit="us")
async def wipe(dut):
    mode, make = await start(dut)
    await mode.check_wipe(make)
