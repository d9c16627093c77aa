"""The pattern generator, the checker and error insertion."""

import random

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from offload.devices.fpga.pattern import signature
from tests.hdl.benches.common import offer, reset, start_clock
from tests.support import noise

KEY, SEED = noise(16), noise(16, 1)


async def begin(dut, blocks, error_every=0):
    await offer(dut, "key", key=KEY)
    await offer(dut, "start", seed=SEED, blocks=blocks, error_every=error_every)


async def report(dut):
    await RisingEdge(dut.report_valid)
    await ClockCycles(dut.clk, random.randint(1, 9))
    dut.report_ready.value = 1
    await RisingEdge(dut.clk)
    dut.report_ready.value = 0
    assert (dut.report_valid.value, dut.running.value) == (1, 0)
    value = int(dut.report.value)
    return value >> 96, value >> 64 & 0xFFFFFFFF, value & 2**64 - 1


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def counts_exactly_the_errors_that_were_inserted(dut):
    dut.key_valid.value = dut.start_valid.value = dut.report_ready.value = 0
    start_clock(dut)
    await reset(dut, 2)
    for blocks, every in [(0, 0), (1, 1), (40, 0), (40, 1), (40, 7), (40, 40), (40, 41)]:
        await begin(dut, 30, 1)
        await ClockCycles(dut.clk, random.randint(1, 25))
        await reset(dut)

        await begin(dut, blocks, every)
        errors, clocks, signed = await report(dut)
        assert (errors, signed) == (blocks // every if every else 0, signature(KEY, SEED, blocks))
        assert dut.passed.value == (errors == 0)
        assert blocks <= clocks <= blocks * (1 if int(dut.UNROLLED.value) else 12) + 25
