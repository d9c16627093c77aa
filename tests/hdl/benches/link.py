"""The link alone, a byte a clock, with the bench in the engine's place."""

import random

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from offload.devices.fpga.packets import FILLER, Decoder, Kind, Packet
from offload.devices.fpga.session import Greeting
from tests.hdl.benches.common import reset, stalls, start_clock, streams
from tests.support import noise


class Host:
    def __init__(self, dut):
        self.dut, self.decoder = dut, Decoder()

    async def send(self, *things):
        self.dut.rx_valid.value = 1
        for byte in b"".join(map(bytes, things)):
            self.dut.rx_data.value = byte
            await RisingEdge(self.dut.clk)
        self.dut.rx_valid.value = 0
        await ClockCycles(self.dut.clk, 2)

    async def hear(self):
        while (packet := self.decoder.take()) is None:
            if not self.dut.tx_valid.value:
                await RisingEdge(self.dut.tx_valid)
            self.dut.tx_ready.value = ready = random.random() < 0.8
            await RisingEdge(self.dut.clk)
            if ready and self.dut.tx_valid.value:
                self.decoder.feed(bytes([int(self.dut.tx_data.value)]))
        self.dut.tx_ready.value = 0
        return packet

    async def greet(self, before=b""):
        await self.send(before, Packet(Kind.HELLO, 0, 5))
        packet = await self.hear()
        assert (packet.kind, packet.number, packet.argument) == (Kind.GREETING, 0, 5)
        return Greeting.parse(packet.payload)


@cocotb.test(timeout_time=3, timeout_unit="ms")
async def sessions(dut):
    dut.rx_valid.value = dut.rx_data.value = dut.tx_ready.value = dut.bad_job.value = 0
    start_clock(dut)
    source, sink = streams(dut)
    host = Host(dut)
    await reset(dut, 2)
    assert await host.hear() == Packet(Kind.FAULT, 0, 1)
    assert await host.greet() == Greeting(("aes-256-gcm", "seal"), 16384, 12_345_000, True)
    assert not (await host.greet()).was_reset

    await bytes_pass_both_ways_and_are_credited(host, source, sink)
    await faults_end_the_session_and_pass_nothing_on(host, sink)
    await a_host_that_ignores_its_credit_is_stopped(host, sink)


async def bytes_pass_both_ways_and_are_credited(host, source, sink):
    source.set_pause_generator(stalls())
    sink.set_pause_generator(stalls())
    await host.send(Packet(Kind.JOBS, 0, 0, noise(1024)), b"\0\xff", Packet(Kind.JOBS, 1, 0, b"x"))
    credit = await host.hear()
    assert (credit.kind, credit.number, credit.argument, credit.payload) == (
        Kind.RESULTS,
        1,
        1024,
        b"",
    )
    await source.send(noise(3000))
    await ClockCycles(host.dut.clk, 4000)
    heard = b""
    while len(heard) < 3000:
        heard += (await host.hear()).payload
    assert (bytes(sink.read_nowait()), heard) == (noise(1024) + b"x", noise(3000))
    source.clear_pause_generator()
    sink.clear_pause_generator()
    sink.pause = False


async def faults_end_the_session_and_pass_nothing_on(host, sink):
    good = bytes(Packet(Kind.JOBS, 0, 0, b"secret"))
    for sent, reason in [
        (good[:8] + b"?" + good[9:], 2),
        (good[:8] + good[9:] + b"\xff", 2),
        (good[:5] + b"\x04\x01", 2),
        (Packet(Kind.JOBS, 1, 0, b"early"), 3),
        (Packet(0x55), 3),
    ]:
        await host.greet()
        await host.send(sent, good)
        assert await host.hear() == Packet(Kind.FAULT, 1, reason)
        assert (sink.read_nowait(), host.dut.in_session.value) == ([], 0)

    await host.greet(good[:5] + b"\x04\x00" + FILLER)
    host.dut.bad_job.value = 1
    assert await host.hear() == Packet(Kind.FAULT, 1, 5)
    host.dut.bad_job.value = 0


async def a_host_that_ignores_its_credit_is_stopped(host, sink):
    await host.greet()
    sink.pause = True
    await host.send(*(Packet(Kind.JOBS, number, 0, bytes(1024)) for number in range(16)))
    assert host.dut.in_session.value
    await host.send(Packet(Kind.JOBS, 16, 0, bytes(8)))
    assert await host.hear() == Packet(Kind.FAULT, 1, 4)
