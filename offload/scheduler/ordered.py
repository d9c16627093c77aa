"""Keeps one stream's batches in order, however the devices finish them."""

import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Self

from offload import crc
from offload.devices.contract import Batch, Kind
from offload.format import BlobKeys
from offload.scheduler.core import Scheduler
from offload.scheduler.lane import Done, Flow, Job
from offload.scheduler.read_ahead import ReadAhead


class OrderedStream:
    """Takes batches, and gives back their outputs in the same order."""

    def __init__(self, scheduler: Scheduler, flow: Flow, ahead: ReadAhead | None = None) -> None:
        self.crc = 0
        """The CRC-32 of the plaintext of all outputs so far, if the batches ask for one."""
        self.ended = False
        """Whether the output of a blob's last batch has been given."""
        self.bytes_by_kind: dict[Kind, int] = defaultdict(int)
        self._scheduler = scheduler
        self._flow = flow
        self._ahead = ahead
        self._pending: deque[Job] = deque()

    @classmethod
    def of_blob(
        cls, scheduler: Scheduler, flow: Flow, keys: BlobKeys, stop: int = sys.maxsize
    ) -> Self:
        """A stream of consecutive frames of a blob, which ends at frame `stop` or before."""
        if not keys.suite.bytes_per_count:  # Only a stream cipher has keystream to fetch ahead.
            return cls(scheduler, flow)
        return cls(scheduler, flow, ReadAhead(scheduler, flow, keys.for_frame, stop))

    def push(self, batch: Batch, *, final: bool) -> Iterator[bytes | memoryview]:
        """Yield the outputs that are due. `final` says that the caller will `drain` next."""
        if self._ahead is not None and self._ahead.expect(batch, final=final):
            yield from self.drain()
            if done := self._ahead.apply(batch):
                if final:
                    self._ahead.drop()
                output = self._take(batch, done)
                del batch, done
                yield output
                return
        if final and self._ahead is not None:
            self._ahead.drop()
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
        if self._ahead is not None:
            self._ahead.drop()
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
