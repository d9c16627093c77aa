"""What the benches share: clock and reset, handshakes, stalls, and a look at all stored state."""

import itertools
import json
import logging
import os
import random
from pathlib import Path

from cocotb.clock import Clock
from cocotb.handle import ArrayObject, HierarchyArrayObject, HierarchyObject
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

LONG = "LONG" in os.environ
PERIOD_NS = 10
WIPE_CLOCKS = 32
"""A reset held this long leaves nothing of any key or data in a core's registers."""


def start_clock(dut):
    Clock(dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)


def now():
    """The time, in clocks."""
    return int(get_sim_time("ns")) // PERIOD_NS


async def reset(dut, clocks=1):
    dut.rst.value = 1
    await ClockCycles(dut.clk, clocks)
    dut.rst.value = 0
    await RisingEdge(dut.clk)


async def offer(dut, channel, **fields):
    """Set the fields and hold CHANNEL_valid until CHANNEL_ready. Bytes go first byte on top."""
    for name, value in fields.items():
        getattr(dut, name).value = int.from_bytes(value) if isinstance(value, bytes) else value
    valid, ready = getattr(dut, f"{channel}_valid"), getattr(dut, f"{channel}_ready")
    valid.value = 1
    await RisingEdge(dut.clk)
    while not ready.value:
        await RisingEdge(dut.clk)
    valid.value = 0


def streams(dut):
    """A source on s_axis and a sink on m_axis. Both drop what they hold at a reset."""
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, dut.rst)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, dut.rst)
    return source, sink


def stalls(share=0.3):
    """For `set_pause_generator`: random pauses, some of them long."""
    while True:
        yield from itertools.repeat(random.random() < share, random.choice((1, 1, 1, 2, 5, 20)))


def report(core, variant, bytes_per_clock, method, **more):
    """Keep a counted rate for `make hdl-figures`."""
    if path := os.environ.get("FIGURES"):
        figure = {"core": core, "variant": variant, "bytes_per_clock": bytes_per_clock}
        with Path(path).open("a") as file:
            print(json.dumps({**figure, "method": method, **more}), file=file)


def stored_state(scope):
    """Every register and memory word below `scope`: the signals named `*_reg` and `*_ram`."""
    found = {}
    for child in scope:
        if isinstance(child, HierarchyObject | HierarchyArrayObject):
            found |= stored_state(child)
        elif child._name.endswith(("_reg", "_ram")):
            words = child if isinstance(child, ArrayObject) else [child]
            found |= {word._path: str(word.value) for word in words}
    return found


def differences(one, other):
    return sorted(name for name in one if one[name] != other[name])
