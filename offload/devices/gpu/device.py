"""The device contract on one GPU. Each caller borrows a slot, so copies overlap others' kernels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue

import numpy as np

from offload.devices.contract import Batch, MergingDevice, Output
from offload.devices.gpu.card import Bytes, Card
from offload.devices.gpu.kernels import RECIPES
from offload.devices.gpu.layout import GENUINE, Job, buffer_size, plan_bare, plan_batches
from offload.devices.gpu.slot import Slot
from offload.errors import DamagedFrameError
from offload.format import Buffer, frame_count
from offload.suites import Suite

try:
    from offload._native import crc32
except ImportError:
    from zlib import crc32  # type: ignore[assignment]

_USUAL_MOST_BATCHES = 256


class GpuDevice(MergingDevice):
    kind = "gpu"
    suites = tuple(RECIPES)
    concurrency = 4  # One call each copying in, computing, copying out, and at work on the host.
    depth = 8
    merges_up_to = 16 << 20

    def __init__(self, name: str, card: Card) -> None:
        """Take all memory now, so that a full GPU shows at the start and not in mid-upload."""
        self.name = name
        self.card = card
        self.detail = card.model
        size = buffer_size(self.merges_up_to, _USUAL_MOST_BATCHES)
        self._idle: SimpleQueue[Slot] = SimpleQueue()
        for _ in range(self.concurrency):
            self._idle.put(Slot(card, size, _USUAL_MOST_BATCHES))

    def run_many(self, batches: Sequence[Batch]) -> list[Output | DamagedFrameError]:
        if not batches:
            return []
        job = plan_batches(batches)
        results, frame = [], 0
        with self._executed(job) as target:
            for batch, output in zip(batches, job.outputs, strict=True):
                count = frame_count(batch.length)
                results.append(_result(batch, target[frame : frame + count], target[output]))
                frame += count
        return results

    def bare(self, suite: Suite, key: bytes, nonce: bytes, data: Buffer, aad: bytes = b"") -> bytes:
        job = plan_bare(suite, key, nonce, data, aad)
        with self._executed(job) as target:
            return target[job.outputs[0]].tobytes()

    @contextmanager
    def _executed(self, job: Job) -> Iterator[Bytes]:
        slot = self._idle.get()
        try:
            slot.stage(job)
            yield slot.execute(job)
        finally:
            slot.wipe_pinned(job)
            self._idle.put(slot)


def _result(batch: Batch, verdicts: Bytes, pinned: Bytes) -> Output | DamagedFrameError:
    if batch.direction == "open" and (bad := np.flatnonzero(verdicts != GENUINE)).size:
        return DamagedFrameError(batch.first + int(bad[0]))
    data = pinned.copy().data
    crc = 0
    if batch.checksum:
        for piece in batch.pieces if batch.direction == "seal" else [data]:
            crc = crc32(piece, crc)
    return Output(data, crc)
