"""Times a device as a caller of the public `Writer` and `Reader` meets it."""

import io
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, cast

from offload.devices.contract import Device
from offload.devices.discovery import host_devices
from offload.errors import DeviceError
from offload.format import FRAME_SIZE, new_key
from offload.reader import Reader
from offload.scheduler.core import Scheduler
from offload.suites import Suite
from offload.writer import Writer

_WRITE_SIZE = 1 << 20
_LARGEST_BLOB = 16 << 20


@dataclass(frozen=True, slots=True)
class Speed:
    """Rates are in 10^6 bytes of plaintext a second, key derivation and tags included."""

    device: str
    cipher: str
    legacy: bool
    mb_per_s: float
    open_mb_per_s: float
    detail: str
    simulated: bool


class Discard:
    def write(self, data: memoryview) -> int:
        return len(data)


class _CachedReads(io.BytesIO):
    """A repeated read copies nothing, so opening is timed without a file's cost, as sealing is."""

    def __init__(self) -> None:
        super().__init__()
        self._reads: dict[tuple[int, int | None], bytes] = {}

    def read(self, size: int | None = -1, /) -> bytes:
        start = self.tell()
        if (data := self._reads.get((start, size))) is None:
            data = self._reads[start, size] = super().read(size)
        self.seek(start + len(data))
        return data


def scheduler_of(device: Device) -> Scheduler:
    """A scheduler in which asking for the device's kind gets that very device."""
    return Scheduler([device, *([] if device.kind == "cpu" else host_devices())])


def measure(device: Device, suites: Iterable[Suite], seconds: float) -> list[Speed]:
    """An accelerator is timed with the CPU's checks, and must first pass its self-test."""
    with scheduler_of(device) as scheduler:
        scheduler.wait_until_tested()
        for status in scheduler.devices():
            if status.name == device.name and status.state != "ready":
                raise DeviceError(f"The device {device.name} is {status.state}: {status.detail}")
        return [
            _measure(device, scheduler, suite, seconds)
            for suite in suites
            if suite.name in device.suites
        ]


def _measure(device: Device, scheduler: Scheduler, suite: Suite, seconds: float) -> Speed:
    key, plaintext = new_key(), os.urandom(_WRITE_SIZE)

    def seal(file: BinaryIO, size: int) -> None:
        with Writer(
            file, key, cipher=suite.name, device=device.kind, scheduler=scheduler
        ) as writer:
            for start in range(0, size, _WRITE_SIZE):
                writer.write(memoryview(plaintext)[: size - start])

    def read(file: BinaryIO) -> bytes:
        file.seek(0)
        reader, last = Reader(file, key, device=device.kind, scheduler=scheduler), b""
        while data := reader.read(_WRITE_SIZE):
            last = data
        return last

    # A blob that takes a fraction of the time allowed, so that a slow device doesn't overrun it.
    nowhere, size = cast("BinaryIO", Discard()), (1 if device.slow else 4) * FRAME_SIZE
    while size < _LARGEST_BLOB and _rate(partial(seal, nowhere, size), 0) * seconds > 8:
        size *= 4
    blob = _CachedReads()
    seal(blob, size)
    if read(blob) != plaintext[:size]:
        raise DeviceError(f"{device.name} did not give back what it sealed with {suite.name}.")
    sealing = _rate(lambda: seal(nowhere, size), seconds) * size / 1e6
    opening = _rate(lambda: read(blob), seconds) * size / 1e6
    if any(each.state != "ready" for each in scheduler.devices() if each.name == device.name):
        raise DeviceError(f"{device.name} failed while it was being measured.")
    rates = round(sealing, 3), round(opening, 3)
    return Speed(device.name, suite.name, suite.legacy, *rates, device.detail, device.simulated)


def _rate(work: Callable[[], object], seconds: float) -> float:
    """Runs a second, over at least one run."""
    began, runs, elapsed = time.perf_counter(), 0, -1.0
    while elapsed < seconds:
        work()
        runs, elapsed = runs + 1, time.perf_counter() - began
    return runs / elapsed
