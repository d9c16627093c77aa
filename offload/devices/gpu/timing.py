"""Times one suite's sealing on a GPU, from the kernels alone out to a caller's own memory."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from offload.devices.contract import Batch, Device
from offload.devices.gpu.card import Card, Stream
from offload.devices.gpu.device import GpuDevice
from offload.devices.gpu.layout import Job, plan_batches
from offload.devices.gpu.slot import Slot
from offload.devices.gpu.twin_slot import DIGESTS_SIZE, Request, TwinSlot
from offload.format import EPOCH_FRAMES, EPOCH_KEYS_SIZE, FRAME_SIZE, frame_count
from offload.suites import Suite

_EPOCH = EPOCH_FRAMES * FRAME_SIZE


class Effort(NamedTuple):
    seconds: float = 1.0
    """How long each figure is measured."""
    resident: int = 256 << 20
    """The bytes of one launch when kernels are timed alone: far more than a GPU's cache."""
    call: int = GpuDevice.merges_up_to
    """The bytes of one call when copies count."""


class Rate(NamedTuple):
    gb_per_s: float
    cpu_s_per_gib: float


@dataclass(frozen=True, slots=True)
class Figures:
    """Rates are in 10^9 bytes a second, with key set-up included, and an AEAD's tags."""

    kernel_gb_per_s: float
    twin_gb_per_s: float | None
    """A stream cipher's second kernel, with the digests."""
    pinned_gb_per_s: float
    """All the kernels, with the copies from and to pinned memory."""
    device_gb_per_s: float
    """The rate as the scheduler sees it, with packing, and filling and wiping pinned memory."""
    device_cpu_s_per_gib: float
    cpu_gb_per_s: float
    cpu_cpu_s_per_gib: float


def measure(gpu: GpuDevice, cpu: Device, suite: Suite, effort: Effort) -> Figures:
    batches = workload(suite, effort.call)
    time_card = _time_keystream if suite.name in gpu.twinned else _time_aead
    kernel, twin, pinned = time_card(gpu, suite, effort)
    on_gpu = _rate([partial(gpu.run_many, batches)] * gpu.concurrency, effort.call, effort.seconds)
    on_cpu = _rate(
        [partial(cpu.run, batches[0])] * cpu.concurrency, batches[0].length, effort.seconds
    )
    return Figures(kernel, twin, pinned, *on_gpu, *on_cpu)


def _time_aead(gpu: GpuDevice, suite: Suite, effort: Effort) -> tuple[float, None, float]:
    job = plan_batches(workload(suite, effort.call))
    calls = [partial(_staged(gpu.card, job).execute, job) for _ in range(gpu.concurrency)]
    pinned = _rate(calls, effort.call, effort.seconds).gb_per_s
    job = plan_batches(workload(suite, effort.resident))
    slot = _staged(gpu.card, job)
    with slot.loaded(job):
        return _kernel_rate(slot.stream, partial(slot.launch, job), effort), None, pinned


def _time_keystream(gpu: GpuDevice, suite: Suite, effort: Effort) -> tuple[float, float, float]:
    size = min(effort.call, _EPOCH)
    request = Request(suite, os.urandom(suite.key_size), 0, size, 0, os.urandom(32))
    calls = [
        partial(TwinSlot(gpu.card).make, request, gpu.card.pin(DIGESTS_SIZE + size))
        for _ in range(gpu.concurrency)
    ]
    pinned = _rate(calls, size, effort.seconds).gb_per_s
    request = request._replace(length=effort.resident)
    slot = TwinSlot(gpu.card, frame_count(effort.resident))
    with slot.loaded(request):
        stream = _kernel_rate(slot.stream, partial(slot.launch_stream, request), effort)
        twin = _kernel_rate(slot.stream, partial(slot.launch_twin, request), effort)
    return stream, twin, pinned


def copy_ceiling(gpu: GpuDevice, effort: Effort) -> float:
    """GB/s each way of the same streams copying in and out with no kernel between."""

    def round_trip(slot: Slot) -> None:
        slot.stream.upload(slot.source.device.ptr, slot.source.host)
        slot.stream.download(slot.target.host, slot.target.device.ptr)
        slot.stream.wait()

    slots = [Slot(gpu.card, effort.call) for _ in range(gpu.concurrency)]
    trips = [partial(round_trip, slot) for slot in slots]
    return _rate(trips, effort.call, effort.seconds).gb_per_s


def workload(suite: Suite, size: int) -> list[Batch]:
    """`size` bytes to seal, with new keys for each epoch."""
    data = memoryview(os.urandom(min(size, _EPOCH)))
    pieces = [data[: size - start] for start in range(0, size, _EPOCH)]
    return [
        Batch("seal", suite, os.urandom(EPOCH_KEYS_SIZE), 0, len(piece), True, [piece])
        for piece in pieces
    ]


def _staged(card: Card, job: Job) -> Slot:
    slot = Slot(card)
    slot.stage(job)
    return slot


def _kernel_rate(stream: Stream, launch: Callable[[], None], effort: Effort) -> float:
    launch()  # The first launch of a kernel also loads it.
    deadline, times = time.perf_counter() + effort.seconds, list[float]()
    while not times or time.perf_counter() < deadline:
        times.append(stream.time(launch))
    return effort.resident * len(times) / sum(times) / 1e9


def _rate(workers: Sequence[Callable[[], object]], size: int, seconds: float) -> Rate:
    """Repeat each worker, which does `size` bytes, on a thread of its own."""

    def repeat(work: Callable[[], object]) -> int:
        work()
        runs = 1
        while time.perf_counter() - began < seconds:
            work()
            runs += 1
        return runs

    workers[0]()
    began, cpu_began = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(len(workers)) as pool:
        done = size * sum(pool.map(repeat, workers))
    elapsed, cpu_spent = time.perf_counter() - began, time.process_time() - cpu_began
    return Rate(done / elapsed / 1e9, cpu_spent / (done / 2**30))
