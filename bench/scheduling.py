"""What it costs `fastest` to have a simulated GPU that it must pass over, beside the CPU alone."""

import time
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, cast

import offload
from bench.report import Row, compare, in_turns
from offload.devices.contract import FULL_BATCH, Batch, Device, Output
from offload.devices.cpu import CpuDevice
from offload.format import Buffer
from offload.measuring import Discard
from offload.suites import Suite

_SIZE = 256 * FULL_BATCH


class Simulated(Device):
    """Gives true bytes, after exactly the time a·V + b."""

    name = kind = "gpu"
    suites = ("aes-256-gcm",)

    def __init__(self, mb_per_s: float, latency: float) -> None:
        self._per_byte = 1e-6 / mb_per_s
        self._latency = latency
        self._real = CpuDevice(1)

    def seconds(self, size: int) -> float:
        return self._per_byte * size + self._latency

    def run(self, batch: Batch) -> Output:
        due = time.perf_counter() + self.seconds(batch.length)
        output = self._real.run(batch)
        time.sleep(max(due - time.perf_counter(), 0))
        return output

    def bare(self, suite: Suite, key: bytes, nonce: bytes, data: Buffer, aad: bytes = b"") -> bytes:
        return self._real.bare(suite, key, nonce, data, aad)


def run(rounds: int) -> Iterator[Row]:
    """The scheduler's own work shows, as a batch takes a fraction of a millisecond."""
    with offload.Scheduler([CpuDevice()]) as alone:
        real = _speed(alone)
        for name, gpu in (
            ("as fast", Simulated(real, 0.0001)),
            ("1,000 times slower", Simulated(real / 1000, 0.001)),
        ):
            with offload.Scheduler([CpuDevice(), gpu]) as both:
                both.wait_until_tested()
                runs = {"both": partial(_speed, both), "alone": partial(_speed, alone)}
                speeds = in_turns(runs, 5 * rounds)
            work = f"Real CPU and a simulated GPU {name}"
            yield compare(work, speeds["both"], "CPU alone", speeds["alone"], 0.95)


def _speed(scheduler: offload.Scheduler) -> float:
    data, began = bytes(FULL_BATCH), time.perf_counter()
    with offload.Writer(cast("BinaryIO", Discard()), offload.new_key(), scheduler=scheduler) as to:
        for _ in range(_SIZE // FULL_BATCH):
            to.write(data)
    return _SIZE / (time.perf_counter() - began) / 1e6
