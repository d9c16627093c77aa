"""Devices that behave as a test tells them to."""

from offload.devices.contract import Device
from offload.devices.discovery import host_devices


class Scripted(Device):
    """Hands each batch to `script`, with a function that does it honestly."""

    def __init__(self, name="scripted", kind="cpu", concurrency=1):
        self.name, self.kind, self.concurrency = name, kind, concurrency
        self.depth = concurrency
        self.script = lambda batch, run: run(batch)
        self._honest = next(each for each in host_devices(1) if isinstance(each, Device))

    def run(self, batch):
        return self.script(batch, self._honest.run)

    def bare(self, *arguments):
        return self._honest.bare(*arguments)
