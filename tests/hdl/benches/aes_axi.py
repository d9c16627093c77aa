"""aes_axi: its registers, and key changes in a running stream."""

import random

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from tests.hdl.benches.aes import Blocks, check_wipe, nist_records, sample, wiped_state
from tests.hdl.benches.common import now, report, reset, stalls
from tests.vectors import unhex

CONTROL, STATUS, BUILD, KEY = 0x00, 0x04, 0x08, 0x20
KEYED, EXPANDING = 1, 2


async def start(dut):
    blocks = Blocks(dut, dut.core)
    host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.clk, dut.rst)
    return await blocks.start(), host


async def load_key(host, key):
    assert (await host.write(KEY, key)).resp == AxiResp.OKAY
    assert (await host.write(CONTROL, b"\x01")).resp == AxiResp.OKAY


async def check_key(blocks, key):
    data = random.randbytes(16)
    await blocks.source.send(data)
    assert (await blocks.sink.recv()).tdata == blocks.cipher(key, data)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def nist_vectors(dut):
    blocks, host = await start(dut)
    for record in sample(nist_records("ECB", blocks.bits), 2):
        key, data, expected = unhex(record, "key", "plaintext", "ciphertext")
        if blocks.decrypt:
            data, expected = expected, data
        await load_key(host, key)
        await blocks.source.send(data)
        assert (await blocks.sink.recv()).tdata == expected


@cocotb.test(timeout_time=20, timeout_unit="us")
async def key_change_loses_no_clock(dut):
    blocks, host = await start(dut)
    old, new = blocks.random_key(), blocks.random_key()
    await load_key(host, old)
    blocks.send(90)
    await host.write(KEY, new)
    host.init_write(CONTROL, b"\x01")
    await RisingEdge(dut.clk)
    while not dut.s_axil_bvalid.value:
        await RisingEdge(dut.clk)
    answered = now()
    await blocks.check(90)
    assert blocks.keys == [old if beat.clock < answered else new for beat in blocks.taken]
    assert set(blocks.keys) == {old, new}
    assert blocks.timing() == ({1}, {blocks.rounds})
    variant = f"AES-{blocks.bits}, {'decrypting' if blocks.decrypt else 'encrypting'}"
    rate = 16 * 90 / (blocks.given[-1].clock - blocks.given[0].clock + 1)
    latency = blocks.given[0].clock - blocks.taken[0].clock
    report("aes_axi", variant, rate, "90 blocks with a key change among them", latency=latency)


@cocotb.test(timeout_time=100, timeout_unit="us")
async def writes_honour_strobes_and_stalls(dut):
    blocks, host = await start(dut)
    port = host.write_if
    for channel in (port.aw_channel, port.w_channel, port.b_channel):
        channel.set_pause_generator(stalls())
    old = blocks.random_key()
    await load_key(host, old)
    new = bytearray(old)
    for at, size in ((1, 1), (6, 5), (len(old) - 1, 1)):
        new[at : at + size] = random.randbytes(size)
        await host.write(KEY + at, new[at : at + size])
    await host.write(CONTROL, b"\xfe\xff\xff\xff")
    await check_key(blocks, old)
    await host.write(CONTROL, b"\x01")
    await check_key(blocks, bytes(new))


@cocotb.test(timeout_time=20, timeout_unit="us")
async def control_ignores_a_bit_without_its_strobe(dut):
    _, host = await start(dut)
    port = host.write_if
    await port.aw_channel.send(port.aw_channel._transaction_obj(awaddr=CONTROL))
    await port.w_channel.send(port.w_channel._transaction_obj(wdata=1, wstrb=0b1110))
    assert int((await port.b_channel.recv()).bresp) == AxiResp.OKAY
    assert await host.read_dword(STATUS) == 0


@cocotb.test(timeout_time=100, timeout_unit="us")
async def other_accesses_are_refused(dut):
    blocks, host = await start(dut)
    host.read_if.r_channel.set_pause_generator(stalls())
    key = blocks.random_key()
    await load_key(host, key)
    for address in (STATUS, BUILD, KEY - 4, KEY + len(key), KEY + 0x40, 0x80, KEY + 0x80):
        assert (await host.write(address, b"\xff" * 4)).resp == AxiResp.SLVERR
    for address in (CONTROL, BUILD + 4, *range(KEY, KEY + len(key) + 4, 4), STATUS + 0x80):
        answer = await host.read(address, 4)
        assert (answer.resp, answer.data) == (AxiResp.SLVERR, bytes(4))
    assert await host.read_dwords(STATUS, 2) == [KEYED, blocks.bits | blocks.decrypt << 16]
    assert (await host.read(STATUS, 8)).resp == AxiResp.OKAY
    await host.write(CONTROL, b"\x01")
    await check_key(blocks, key)


@cocotb.test(timeout_time=20, timeout_unit="us")
async def status_through_a_reset(dut):
    blocks, host = await start(dut)
    for before in (0, KEYED):
        assert await host.read_dword(STATUS) == before
        writing = cocotb.start_soon(host.write(CONTROL, b"\x01"))
        await ClockCycles(dut.clk, 6)
        assert await host.read_dword(STATUS) == before | EXPANDING
        if not before:
            await writing
    await reset(dut)
    assert await host.read_dword(STATUS) == 0
    key = blocks.random_key()
    await load_key(host, key)
    await check_key(blocks, key)


@cocotb.test(timeout_time=20, timeout_unit="us")
async def wipe(dut):
    blocks, host = await start(dut)
    blocks.sink.pause = True
    states = []
    for _ in range(2):
        await load_key(host, blocks.random_key())
        blocks.send(20)
        await ClockCycles(dut.clk, 20)
        states.append(await wiped_state(dut))
    check_wipe(*states)
