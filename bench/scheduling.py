"""`fastest` on simulated devices of known cost, beside the ideal split and the CPU alone."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import BinaryIO, cast

import offload
from bench.report import Row, compare, in_turns
from offload.devices.contract import FULL_BATCH, Batch, Device, Kind, Output
from offload.devices.cpu import CpuDevice
from offload.format import Buffer
from offload.measuring import Discard
from offload.suites import Suite

_SIZE = 256 * FULL_BATCH
_CPU_MB_PER_S = 100
"""Slow, so that the real cipher work behind all the devices fits into their made-up times."""


class Simulated(Device):
    """Gives true bytes, after exactly the time a·V + b."""

    suites = ("aes-256-gcm",)

    def __init__(self, kind: Kind, mb_per_s: float, latency: float = 0) -> None:
        self.name = self.kind = kind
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
    yield from _all_simulated(min(rounds, 3))  # Simulated times hardly vary.
    yield from _beside_the_real_cpu(rounds)


def _all_simulated(rounds: int) -> Iterator[Row]:
    cpu = Simulated("cpu", _CPU_MB_PER_S)
    gpu = partial(Simulated, "gpu", latency=0.001)
    machines = {
        "a GPU as fast": [gpu(100)],
        "a GPU 3 times as fast": [gpu(300)],
        "GPUs 2 times and half as fast": [gpu(200), gpu(50)],
        "a GPU a fifth as fast": [gpu(20)],
        "a GPU 1,000 times slower": [gpu(0.1)],
    }
    with offload.Scheduler([cpu]) as scheduler:
        alone = [_speed(scheduler) for _ in range(rounds)]
    for name, others in machines.items():
        with offload.Scheduler([cpu, *others]) as scheduler:
            scheduler.wait_until_tested()
            if any(status.state != "ready" for status in scheduler.devices()):
                raise RuntimeError("A simulated device is not ready.")
            speeds = in_turns({"ours": partial(_speed, scheduler)}, rounds)["ours"]
        work = f"Simulated CPU and {name}"
        yield compare(work, speeds, "Ideal split", [_ideal(cpu, others)] * rounds, 0.9)
        yield compare("The same", speeds, "CPU alone", alone, 0.95)


def _beside_the_real_cpu(rounds: int) -> Iterator[Row]:
    """Here the scheduler's own work shows, as a batch takes a fraction of a millisecond."""
    with offload.Scheduler([CpuDevice()]) as alone:
        real = _speed(alone)
        for name, gpu in (
            ("as fast", Simulated("gpu", real, 0.0001)),
            ("1,000 times slower", Simulated("gpu", real / 1000, 0.001)),
        ):
            with offload.Scheduler([CpuDevice(), gpu]) as both:
                both.wait_until_tested()
                runs = {"both": partial(_speed, both), "alone": partial(_speed, alone)}
                speeds = in_turns(runs, 5 * rounds)
            work = f"Real CPU and a simulated GPU {name}"
            yield compare(work, speeds["both"], "CPU alone", speeds["alone"], 0.95)


def _ideal(cpu: Simulated, others: Sequence[Simulated]) -> float:
    """Every device busy all the time. A GPU's batch includes the CPU's check of one frame."""
    times = [other.seconds(FULL_BATCH) + cpu.seconds(FULL_BATCH // 16) for other in others]
    return sum(FULL_BATCH / seconds for seconds in (cpu.seconds(FULL_BATCH), *times)) / 1e6


def _speed(scheduler: offload.Scheduler) -> float:
    data, began = bytes(FULL_BATCH), time.perf_counter()
    with offload.Writer(cast("BinaryIO", Discard()), offload.new_key(), scheduler=scheduler) as to:
        for _ in range(_SIZE // FULL_BATCH):
            to.write(data)
    return _SIZE / (time.perf_counter() - began) / 1e6
