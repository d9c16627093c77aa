"""Turns a stream of plaintext into a blob."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping

from offload.devices.contract import Batch, Kind, batch_room
from offload.format import FRAME_SIZE, BlobKeys, Buffer
from offload.scheduler.core import Scheduler
from offload.scheduler.lane import Flow
from offload.scheduler.ordered import OrderedStream
from offload.suites import Suite


class Sealer:
    """Seals one blob, handing its bytes to `sink` in order. After any error it stays failed."""

    def __init__(
        self,
        key: bytes,
        suite: Suite,
        sink: Callable[[bytes | memoryview], object],
        scheduler: Scheduler,
        *,
        kind: Kind | None = None,
        checksum: bool = False,
    ) -> None:
        self._keys = BlobKeys.create(key, suite)
        self._sink = sink
        self._flow = Flow(kind)
        self._stream = OrderedStream.of_blob(scheduler, self._flow, self._keys)
        self._checksum = checksum
        self._held: deque[memoryview] = deque()
        self._next_frame = 0
        self._started = False
        self.open = True
        self.length = 0

    @property
    def header(self) -> bytes:
        return self._keys.header

    @property
    def crc(self) -> int:
        return self._stream.crc

    @property
    def bytes_by_kind(self) -> Mapping[Kind, int]:
        return self._stream.bytes_by_kind

    def write(self, pieces: Iterable[Buffer], *, last: bool = False, lent: bool = False) -> None:
        """Seal the pieces. The blob is whole only after a `last` write.

        Devices may still be reading the pieces after this returns, unless they are only `lent`.
        """
        if not self.open:
            raise ValueError("This blob is finished, or has failed.")
        self.open, self._flow.lent = False, lent
        for piece in pieces:
            if view := memoryview(piece):
                self._held.append(view.cast("B"))
                self.length += view.nbytes
        try:
            for batch in self._batches(last):
                self._pass_on(self._stream.push(batch, final=batch.last))
            if last or lent:
                self._pass_on(self._stream.drain())
        except BaseException:
            self.abandon()
            raise
        self._held = deque([memoryview(b"".join(self._held))])  # A copy lets the buffers go.
        self.open = not last

    def abandon(self) -> None:
        self.open = False
        self._stream.abandon()

    def _pass_on(self, outputs: Iterator[bytes | memoryview]) -> None:
        for frames in outputs:
            if not self._started:
                self._sink(self.header)
                self._started = True
            self._sink(frames)

    def _batches(self, last: bool) -> Iterator[Batch]:
        while True:
            held = self.length - self._next_frame * FRAME_SIZE
            room = batch_room(self._next_frame)
            if last and held <= room * FRAME_SIZE:
                yield self._batch(held, last=True)
                return
            # Only a further byte shows that a full frame is not the last one.
            frames = min(room, (held - 1) // FRAME_SIZE)
            if frames <= 0:
                return
            yield self._batch(frames * FRAME_SIZE, last=False)

    def _batch(self, length: int, *, last: bool) -> Batch:
        pieces = []
        missing = length
        while missing:
            piece = self._held.popleft()
            if len(piece) > missing:
                self._held.appendleft(piece[missing:])
                piece = piece[:missing]
            pieces.append(piece)
            missing -= len(piece)
        first, keys = self._next_frame, self._keys
        self._next_frame += length // FRAME_SIZE
        return Batch(
            "seal", keys.suite, keys.for_frame(first), first, length, last, pieces, self._checksum
        )
