"""The whole board through its pins, at the real ratio of clock to baud rate."""

import struct

import cocotb
from cocotb.triggers import ClockCycles, with_timeout
from cocotbext.uart import UartSink, UartSource

from offload.devices.fpga.jobs import SELF_TEST, Job
from offload.devices.fpga.packets import Decoder, Kind, Packet
from offload.devices.fpga.session import Greeting, Session
from offload.devices.reference import ReferenceDevice
from offload.suites import SUITES
from tests.hdl.benches.common import PERIOD_NS, differences, reset, start_clock, stored_state
from tests.support import noise


class Host:
    def __init__(self, dut, skew=1.0):
        clock_hz, baud = int(dut.CLOCK_HZ.value), int(dut.BAUD.value)
        rate = skew * baud / clock_hz * 1e9 / PERIOD_NS
        self.source, self.sink = UartSource(dut.uart_rx, rate), UartSink(dut.uart_tx, rate)
        self.source.log.setLevel("ERROR")
        self.sink.log.setLevel("ERROR")
        self.decoder = Decoder()

    async def hear(self):
        while (packet := self.decoder.take()) is None:
            self.decoder.feed(
                bytes(await with_timeout(self.sink.read(1), 30_000 * PERIOD_NS, "ns"))
            )
        return packet

    async def ask(self, kind):
        await self.source.write(bytes(Packet(kind, 0, 77)))
        return await self.hear()

    async def run(self, *jobs):
        session = Session(jobs, Greeting.parse((await self.ask(Kind.HELLO)).payload).window)
        while not session.finished:
            await self.source.write(session.to_send())
            session.receive(await self.hear())
        return session.results


async def power_up(dut):
    start_clock(dut)
    host = Host(dut)
    await reset(dut, 2)
    assert await host.hear() == Packet(Kind.FAULT, 0, 1)
    return host


@cocotb.test()
async def line(dut):
    """Two clocks of 1% each are the most that a UART should have to bear."""
    await power_up(dut)
    key, nonce, data = noise(32), noise(12), noise(20)
    for skew in (0.98, 1.02):
        sealed = await Host(dut, skew).run(Job(1, key, nonce, data))
        assert sealed == [ReferenceDevice().bare(SUITES["aes-256-gcm"], key, nonce, data)]
        await ClockCycles(dut.clk, 200)

    host = Host(dut)
    for every, errors, lights in [(2, 2, 0b1001), (0, 0, 0b0101)]:
        [report] = await host.run(Job(SELF_TEST, key, struct.pack(">II", 5, every)))
        assert (struct.unpack("<QII", report)[2], dut.led.value) == (errors, lights)


@cocotb.test()
async def wrong_rate(dut):
    host = await power_up(dut)
    for skew in (0.5, 2):
        stranger = Host(dut, skew)
        await stranger.source.write(bytes(Packet(Kind.HELLO)))
        await stranger.source.wait()
        await ClockCycles(dut.clk, 500)
        assert (host.sink.count(), dut.led.value) == (0, 0)


@cocotb.test()
async def wipe(dut):
    """Runs with a whole number of clocks for a bit, so that both rounds take the same course."""
    host = await power_up(dut)
    built = [suite for suite in SUITES.values() if int(dut.SUITES.value) >> suite.number - 1 & 1]
    states = []
    for seed in (1, 2):
        key, nonce, data = noise(32, seed), noise(12, seed), noise(32, seed)
        jobs = [Job(SELF_TEST, key, struct.pack(">II", 2, 0))]
        for suite in built:
            gmac = (key, nonce) if suite.number > 4 else None
            ways = (False, True) if suite.padded_to > 1 else (False,)
            jobs += [Job(suite.number, key, nonce, data, b"", way, gmac) for way in ways]
        await host.run(*jobs)
        before = stored_state(dut)
        assert await host.ask(Kind.WIPE) == Packet(Kind.WIPED, 0, 77)
        await ClockCycles(dut.clk, 100)
        states.append((before, stored_state(dut)))
    assert len(differences(states[0][0], states[1][0])) > 500
    assert differences(states[0][1], states[1][1]) == []
