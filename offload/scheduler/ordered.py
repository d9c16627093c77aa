"""Keeps one stream's batches in order, however the devices finish them."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from offload import crc
from offload.devices.contract import Batch, Kind
from offload.scheduler.core import Scheduler
from offload.scheduler.lane import Done, Flow, Job


class OrderedStream:
    """Takes batches, and gives back their outputs in the same order."""

    def __init__(self, scheduler: Scheduler, flow: Flow) -> None:
        self.crc = 0
        """The CRC-32 of the plaintext of all outputs so far, if the batches ask for one."""
        self.ended = False
        """Whether the output of a blob's last batch has been given."""
        self.bytes_by_kind: dict[Kind, int] = defaultdict(int)
        self._scheduler = scheduler
        self._flow = flow
        self._pending: deque[Job] = deque()

    def push(self, batch: Batch, *, final: bool) -> Iterator[bytes | memoryview]:
        """Yield the outputs that are due. `final` says that the caller will `drain` next."""
        depth = self._scheduler.depth(batch, self._flow, len(self._pending))
        if not self._pending and (final or depth == 1):
            output = self._take(batch, self._scheduler.run(batch, self._flow))
            del batch  # The caller may pause here for as long as its client does.
            yield output
            return
        self._pending.append(self._scheduler.submit(batch, self._flow))
        while len(self._pending) >= depth or (self._pending and self._pending[0].future.done()):
            yield self._take_next()

    def run(self, batches: Iterable[Batch]) -> Iterator[bytes | memoryview]:
        """Yield an output for each of the batches."""
        try:
            for batch in batches:
                yield from self.push(batch, final=batch.last)
            yield from self.drain()
        finally:
            self.abandon()

    def drain(self) -> Iterator[bytes | memoryview]:
        while self._pending:
            yield self._take_next()

    def abandon(self) -> None:
        while self._pending:
            self._pending.pop().future.cancel()

    def _take_next(self) -> bytes | memoryview:
        job = self._pending.popleft()
        return self._take(job.batch, job.future.result())

    def _take(self, batch: Batch, done: Done) -> bytes | memoryview:
        self.crc = crc.join(self.crc, done.output.crc, batch.length)
        self.bytes_by_kind[done.kind] += batch.length
        self.ended = batch.last
        return done.output.data
