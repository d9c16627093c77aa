"""Keeps one stream's batches in order, however the devices finish them."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

from offload import crc
from offload.devices.contract import Batch, Kind
from offload.format import EPOCH_FRAMES
from offload.scheduler.core import Done, Scheduler

BATCH_FRAMES = 16
"""The most frames that a stream puts in one batch: 1 MiB, which stays in a CPU's cache."""


def batch_room(first: int) -> int:
    """The most frames in a batch that begins at frame `first`. None crosses an epoch."""
    return min(BATCH_FRAMES, EPOCH_FRAMES - first % EPOCH_FRAMES)


class OrderedStream:
    """Submits batches, and gives back their outputs in the order of submission."""

    def __init__(self, scheduler: Scheduler, kind: Kind | None) -> None:
        self.crc = 0
        """The CRC-32 of the plaintext of all outputs so far, if the batches ask for one."""
        self.bytes_by_kind: Counter[Kind] = Counter()
        self._scheduler = scheduler
        self._kind = kind

    def run(self, batches: Iterable[Batch]) -> Iterator[bytes | memoryview]:
        """Yield each batch's output. Later batches may be in the works while the caller uses it."""
        pending: deque[Future[Done]] = deque()
        try:
            for batch in batches:
                depth = self._scheduler.depth(batch.suite, self._kind)
                if depth == 1 and not pending:
                    yield self._take(self._scheduler.run(batch, self._kind))
                    continue
                pending.append(self._scheduler.submit(batch, self._kind))
                while len(pending) >= depth:
                    yield self._take(pending.popleft().result())
            while pending:
                yield self._take(pending.popleft().result())
        finally:
            for future in pending:
                future.cancel()

    def _take(self, done: Done) -> bytes | memoryview:
        self.crc = crc.join(self.crc, done.output.crc, done.length)
        self.bytes_by_kind[done.kind] += done.length
        return done.output.data
