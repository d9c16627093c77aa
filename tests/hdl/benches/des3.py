"""3-DES in counter mode, pipelined or folded."""

import random

import cocotb

from offload.devices.reference import ReferenceDevice
from offload.suites import SUITES
from tests.hdl.benches.common import LONG, report
from tests.hdl.benches.keystream import Core, Frame
from tests.vectors import records, unhex

test = cocotb.test(timeout_time=20 if LONG else 1, timeout_unit="ms")


class Des3(Core):
    key_size = 24
    fields = ("counter",)

    def expected(self, key, frame):
        counter = frame.fields["counter"].to_bytes(8)
        return ReferenceDevice().bare(SUITES["3des"], key, counter, frame.data)


def nist_vectors():
    for kind in ("invperm", "permop", "subtab", "varkey", "vartext"):
        for record in records(f"3DES/ECB/TECB{kind}.rsp", "CIPHERTEXT"):
            key, plaintext, ciphertext = unhex(record, "keys", "plaintext", "ciphertext")
            yield key * 3, plaintext, ciphertext
    for record in records("3DES/ECB/TECBMMT3.rsp", "CIPHERTEXT"):
        *keys, plaintext, ciphertext = unhex(
            record, "key1", "key2", "key3", "plaintext", "ciphertext"
        )
        for at in range(0, len(plaintext), 8):
            yield b"".join(keys), plaintext[at : at + 8], ciphertext[at : at + 8]


@test
async def published_vectors(dut):
    """Counter mode over zeros, from the plaintext as its counter, gives the cipher's output."""
    core = await Des3.started(dut)
    vectors = list(nist_vectors())
    assert len(vectors) == 290
    for key, plaintext, ciphertext in vectors[:: 1 if LONG else 30]:
        await core.load_key(key)
        frame = Frame({"counter": int.from_bytes(plaintext)}, bytes(8))
        await core.run([frame])
        assert frame.output == ciphertext, key.hex()


@test
async def seams_and_stalls(dut):
    core = await Des3.started(dut)
    await core.load_key()
    await core.check_sizes([0, 1, 7, 8, 9, 16], 0)
    await core.check_key_goes_before_start(9)
    # The longest outlasts the pipeline, so that stalls catch blocks at every stage.
    await core.check_sizes([0, 15, 17, 500 if dut.UNROLLED.value else 100], 0.5)


@test
async def counter_carries_and_wraps(dut):
    core = await Des3.started(dut)
    await core.load_key()
    await core.check([core.frame(24, counter=2**bits - 2) for bits in (32, 64)])


@test
async def resets(dut):
    core = await Des3.started(dut)
    await core.load_key()
    for clocks in (20, random.randrange(50, 100)):
        await core.check_reset(clocks, 20)


@test
async def wipe(dut):
    core = await Des3.started(dut)
    await core.check_wipe(80)


@test
async def rate(dut):
    core = await Des3.started(dut)
    await core.load_key()
    unrolled = bool(dut.UNROLLED.value)
    frame = core.frame(65536 if LONG else 1024 if unrolled else 128)
    await core.check([frame])
    sustained = (len(frame.data) - 8) / (frame.beat_times[-1] - frame.beat_times[0])
    assert sustained == (8 if unrolled else 8 / 50)
    assert frame.latency <= 51
    variant = "pipelined" if unrolled else "folded"
    method = f"first to last beat of {len(frame.data):,} bytes"
    report("des3_ctr", variant, sustained, method, latency=frame.latency)
