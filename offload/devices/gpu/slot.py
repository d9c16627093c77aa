"""A stream with its own buffers, which takes one job of an AEAD at a time through the GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from offload.devices.gpu.card import Bytes, Card
from offload.devices.gpu.layout import RAW_KEY, SCHEDULE_SIZE, Job


class _Mirror:
    """Pinned host memory and as much on the device."""

    def __init__(self, card: Card, size: int) -> None:
        self.host = card.pin(size)
        self.device = card.allocate(size)


class Slot:
    def __init__(self, card: Card, size: int = 1) -> None:
        """Make room for `size` bytes each way. A larger job grows the buffers."""
        self._card = card
        self.stream = card.stream()
        self.source, self.target = _Mirror(card, size), _Mirror(card, size)
        self._schedules, self._most_keys = card.allocate(SCHEDULE_SIZE), 1
        self._unwiped: tuple[int, int, int] | None = None
        """The bytes of the source, the target and the schedules that the device may still hold."""

    def wipe(self) -> None:
        """Wipe what a failed job left."""
        if self._unwiped is not None:
            self._settle()
            self.source.host[:] = self.target.host[:] = 0

    def stage(self, job: Job) -> None:
        """Copy the job's input into pinned memory. NumPy releases the GIL for that."""
        self.wipe()
        if job.source_size > self.source.host.size:
            self.source = _Mirror(self._card, job.source_size)
        if job.target_size > self.target.host.size:
            self.target = _Mirror(self._card, job.target_size)
        if len(job.keys) > self._most_keys:
            self._schedules = self._card.allocate(len(job.keys) * SCHEDULE_SIZE)
            self._most_keys = len(job.keys)
        for start, pieces in job.inputs:
            for piece in pieces:
                data = np.frombuffer(piece, np.uint8)
                self.source.host[start : start + data.size] = data
                start += data.size

    def execute(self, job: Job) -> Bytes:
        """Run the staged job. What it returns is pinned memory, good until `wipe_pinned`."""
        result = self.target.host[: job.target_size]
        with self.loaded(job):
            self.launch(job)
            self.stream.download(result, self.target.device.ptr)
        return result

    def wipe_pinned(self, job: Job) -> None:
        """Zero pinned memory, but keep the frames' records if the stream may still be running."""
        start = 0 if self._unwiped is None else job.keys_size + job.frames.nbytes
        self.source.host[start : job.source_size] = 0
        self.target.host[: job.target_size] = 0

    @contextmanager
    def loaded(self, job: Job) -> Iterator[None]:
        """Send the staged job with its keys. On any exit, wipe the keys and the device."""
        self._unwiped = job.source_size, job.target_size, len(job.keys) * SCHEDULE_SIZE
        try:
            self._write_records(job)
            self.stream.upload(self.source.device.ptr, self.source.host[: job.source_size])
            yield
        finally:
            try:
                self._settle()
            finally:
                self.source.host[: job.keys_size] = 0

    def launch(self, job: Job) -> None:
        source, target = self.source.device.ptr, self.target.device.ptr
        for kernel, blocks, records in job.launches:
            self.stream.launch(
                kernel, blocks, (source + records, self._schedules.ptr, source, target)
            )

    def _write_records(self, job: Job) -> None:
        host = self.source.host
        raw = host[: len(job.keys) * RAW_KEY.itemsize].view(RAW_KEY)
        raw["size"] = [len(key) for key in job.keys]
        for row, key in zip(raw["bytes"], job.keys, strict=True):
            row[: len(key)] = np.frombuffer(key, np.uint8)
        host[job.keys_size :][: job.frames.nbytes] = job.frames.view(np.uint8)

    def _settle(self) -> None:
        """Wipe the device and drain the stream. If that fails, the next job tries first."""
        if self._unwiped is None:
            return
        source, target, derived = self._unwiped
        try:
            self.stream.zero(self.source.device.ptr, source)
            self.stream.zero(self.target.device.ptr, target)
            self.stream.zero(self._schedules.ptr, derived)
        finally:
            self.stream.wait()
        self._unwiped = None
