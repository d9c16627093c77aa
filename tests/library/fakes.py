"""Devices that behave, and misbehave, as a test tells them to."""

import time
from dataclasses import replace

from offload import Scheduler
from offload.devices.contract import Device
from offload.devices.discovery import host_devices
from offload.scheduler.accelerator import Timing
from tests.support import F, eventually

QUICK = Timing(least_timeout=60, first_rest=0.05, tick=0.01)


class Scripted(Device):
    """Hands each batch to `script`, with a function that does it honestly."""

    def __init__(self, name="scripted", kind="cpu", concurrency=1, script=None):
        self.name, self.kind, self.concurrency = name, kind, concurrency
        self.depth = concurrency
        if kind != "cpu":
            self.suites = ("aes-256-gcm", "3des")
        self.script = script or honest
        self.batches = []
        self._honest = next(each for each in host_devices(1) if isinstance(each, Device))

    def run(self, batch):
        self.batches.append(batch.length)
        return self.script(batch, self._honest.run)

    def bare(self, *arguments):
        return self._honest.bare(*arguments)


def honest(batch, run):
    return run(batch)


def failing(batch, run):
    raise OSError("unplugged")


def taking(seconds_per_mib):
    def script(batch, run):
        time.sleep(seconds_per_mib * batch.length / 2**20)
        return run(batch)

    return script


def lying(frames=None):
    """Changes a byte in some frames, or in all. What it seals still carries valid tags."""

    def spoil(data):
        changed = bytearray(data)
        for at in range(0, len(changed), F):
            changed[at] ^= frames is None or at // F in frames
        return bytes(changed)

    def script(batch, run):
        true = run(batch)
        if batch.direction == "open":
            return true._replace(data=spoil(true.data))
        return true._replace(data=run(replace(batch, pieces=[spoil(b"".join(batch.pieces))])).data)

    return script


def after(count, script, times=None):
    """Honest for `count` batches, then `script` for `times` batches or for ever."""
    seen = []

    def switch(batch, run):
        seen.append(None)
        due = count < len(seen) and (times is None or len(seen) <= count + times)
        return (script if due else honest)(batch, run)

    return switch


def scheduler_with(*accelerators, cpu=None, timing=QUICK, **options):
    scheduler = Scheduler([cpu or Scripted("cpu", concurrency=2), *accelerators], timing, **options)
    scheduler.wait_until_tested()
    return scheduler


def status(scheduler, name):
    return next(each for each in scheduler.devices() if each.name == name)


def becomes(scheduler, name, state):
    eventually(lambda: status(scheduler, name).state == state)
