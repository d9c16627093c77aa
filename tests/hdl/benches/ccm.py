import itertools
import random

import cocotb

from offload.devices.reference import ReferenceDevice
from offload.format import FRAME_SIZE
from offload.suites import SUITES
from tests.hdl.benches.aes import sample
from tests.hdl.benches.aes_modes import Frame, Mode, blocks_of
from tests.hdl.benches.common import LONG, report
from tests.vectors import records, unhex

# The length in front of the associated data puts its seams two bytes early as well.
AAD_SIZES = (0, 1, 13, 14, 15, 16, 17, 30, 31, 32, 33)
SIZES = (0, 1, 15, 16, 17, 32)


def beat(data, user):
    tdata = int.from_bytes(data + random.randbytes(16 - len(data)), "little")
    return {"tdata": tdata, "tkeep": (1 << len(data)) - 1, "tuser": user}


def frame(nonce, aad, plaintext, sealed, decrypt):
    data, expected = (sealed[:-16], plaintext) if decrypt else (plaintext, sealed[:-16])
    beats = [beat(part, 1) for part in blocks_of(aad)] + [beat(part, 0) for part in blocks_of(data)]
    return Frame(
        {"nonce": nonce, "decrypt": decrypt, "aad_length": len(aad), "length": len(data)},
        beats or [beat(b"", random.getrandbits(1))],
        [*blocks_of(expected), sealed[-16:]],
    )


def random_frame(key, size, aad_size=8, decrypt=None):
    nonce, aad, plaintext = (random.randbytes(count) for count in (12, aad_size, size))
    # The reference device takes AES's size from the key, so this suite stands for both.
    sealed = ReferenceDevice().bare(SUITES["aes-128-ccm"], key, nonce, plaintext, aad)
    return frame(
        nonce, aad, plaintext, sealed, random.getrandbits(1) if decrypt is None else decrypt
    )


async def start(dut):
    fields = ["nonce", "decrypt", "aad_length", "length"]
    return await Mode(dut, fields, ["tdata", "tkeep", "tuser"]).start()


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def nist_vectors(dut):
    mode = await start(dut)
    cases = [r for r in records(f"AES/CCM/VNT{mode.bits}.rsp", "CT") if len(r["nonce"]) == 24]
    for record in sample(cases, 1):
        await mode.load_key(*unhex(record, "key"))
        fields = unhex(record, "nonce", "adata", "payload", "ct")
        await mode.run([frame(*fields, decrypt) for decrypt in (0, 1)])


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def seams_among_stalls(dut):
    mode = await start(dut)
    key = await mode.load_key()
    if LONG:
        cases = list(itertools.product(SIZES, (*AAD_SIZES, 300), (0, 1)))
    else:
        cases = [*zip(itertools.cycle(SIZES), AAD_SIZES), (0, 0), (0, 15), (0, 16), (17, 0)]
    await mode.run([random_frame(key, *case) for case in cases], stalling=True)


@cocotb.test(timeout_time=4, timeout_unit="ms")
@cocotb.parametrize(decrypt=(0, 1))
async def rate(dut, decrypt):
    mode = await start(dut)
    key = await mode.load_key()
    size = FRAME_SIZE // mode.ids if LONG else 96
    clocks = await mode.run([random_frame(key, size, 8, decrypt) for _ in range(mode.ids)])
    if dut.UNROLLED.value and mode.ids >= 8:
        rate = mode.ids * size / clocks
        assert rate >= 3
        variant = f"AES-{mode.bits}, {'decrypting' if decrypt else 'encrypting'}"
        method = f"{mode.ids} frames of {size:,} bytes in turn, first start to last tag"
        report("aes_ccm", variant, round(rate, 2), method)
    else:
        # Two passes of the cipher and a clock for each beat, and as much for the frame's two ends.
        assert clocks <= (size // 16 + 2) * mode.ids * (2 * (mode.bits // 32 + 7) + 1)


@cocotb.test(timeout_time=20, timeout_unit="us")
async def keys_change_between_frames(dut):
    await (await start(dut)).check_key_order(random_frame)


@cocotb.test(timeout_time=50, timeout_unit="us")
async def resets(dut):
    await (await start(dut)).check_resets(random_frame)


@cocotb.test(timeout_time=20, timeout_unit="us")
async def wipe(dut):
    await (await start(dut)).check_wipe(random_frame)
