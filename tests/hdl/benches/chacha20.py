"""ChaCha20, the stream cipher alone."""

import cocotb
from Crypto.Cipher import ChaCha20

from offload.devices.reference import ReferenceDevice
from offload.suites import SUITES
from tests.hdl.benches.common import LONG, report
from tests.hdl.benches.keystream import Core, Frame
from tests.vectors import records, unhex

test = cocotb.test(timeout_time=1, timeout_unit="ms")


class ChaCha(Core):
    key_size = 32
    fields = ("nonce", "counter")

    def expected(self, key, frame):
        nonce, counter = frame.fields["nonce"].to_bytes(12), frame.fields["counter"]
        if counter == 1:
            # The reference device offers only the AEAD, whose data starts at block 1.
            sealed = ReferenceDevice().bare(SUITES["chacha20-poly1305"], key, nonce, frame.data)
            return sealed[:-16]
        cipher = ChaCha20.new(key=key, nonce=nonce)
        cipher.seek(64 * counter)
        return cipher.encrypt(frame.data)


@test
async def published_vectors(dut):
    core = await ChaCha.started(dut)
    vectors = records("ChaCha20/rfc7539.txt", "CIPHERTEXT")
    assert len(vectors) == 3
    for record in vectors:
        key, nonce, plaintext, ciphertext = unhex(record, "key", "nonce", "plaintext", "ciphertext")
        await core.load_key(key)
        fields = {"nonce": int.from_bytes(nonce), "counter": int(record["initial_block_counter"])}
        frame = Frame(fields, plaintext)
        await core.run([frame])
        assert frame.output == ciphertext


@test
async def seams_and_stalls(dut):
    core = await ChaCha.started(dut)
    await core.load_key()
    sizes = [0, 1, 15, 16, 17, 63, 64, 65, 127, 128, 129, 500]
    await core.check([core.frame(size, counter=1) for size in sizes])
    await core.check_key_goes_before_start(65)
    await core.check_sizes(sizes, 0.5)


@test
async def counter_carries_and_wraps(dut):
    core = await ChaCha.started(dut)
    await core.load_key()
    await core.check([core.frame(256, counter=2**31 - back) for back in (1, 2)])
    frame = core.frame(128, counter=2**32 - 1)
    await core.run([frame])
    wrapped = Frame(frame.fields | {"counter": 0}, frame.data[64:])
    assert frame.output[64:] == core.expected(core.key, wrapped)


@test
async def resets(dut):
    core = await ChaCha.started(dut)
    await core.load_key()
    for clocks in (3, 20, 45, 49, 70):
        await core.check_reset(clocks, 130)


@test
async def wipe(dut):
    core = await ChaCha.started(dut)
    await core.check_wipe(80)


@test
async def rate(dut):
    core = await ChaCha.started(dut)
    await core.load_key()
    frame = core.frame(65536 if LONG else 4096, counter=1)
    await core.check([frame])
    assert frame.rate >= 2.5
    method = f"start to last beat of {len(frame.data):,} bytes"
    report("chacha20", "ChaCha20", round(frame.rate, 2), method, latency=frame.latency)
