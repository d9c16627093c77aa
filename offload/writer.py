"""A file object that encrypts what is written to it."""

from types import TracebackType
from typing import BinaryIO, Self

from offload.devices.contract import Kind
from offload.format import FRAME_SIZE, Buffer
from offload.scheduler.core import Scheduler, shared_scheduler
from offload.sealing import Sealer
from offload.suites import DEFAULT_CIPHER, suite_named

_GATHER = 16 * FRAME_SIZE
"""Small writes are gathered up to this size, since a batch has a fixed cost."""


class Writer:
    """Writes one blob to a binary file, which it leaves open.

    Only `close` ends the blob. One that is dropped, or left through an exception, stays without
    its last frame, so that no reader takes it for whole.
    """

    def __init__(
        self,
        file: BinaryIO,
        key: bytes,
        *,
        cipher: str = DEFAULT_CIPHER,
        device: Kind | None = None,
        scheduler: Scheduler | None = None,
    ) -> None:
        scheduler = scheduler or shared_scheduler()
        self._file = file
        self._sealer = Sealer(key, suite_named(cipher), self._store, scheduler, kind=device)
        self._gathered = bytearray()
        self.closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        if kind is None:
            self.close()
        self.closed = True

    def write(self, data: Buffer) -> int:
        if self.closed or not self._sealer.open:
            raise ValueError("This writer is closed, or has failed.")
        view = memoryview(data)
        if len(self._gathered) + view.nbytes < _GATHER:
            self._gathered += view
        else:
            gathered, self._gathered = self._gathered, bytearray()
            self._sealer.write([gathered, view])
        return view.nbytes

    def flush(self) -> None:
        """Flush the file. What doesn't yet fill a batch is sealed only by `close`."""
        self._file.flush()

    def close(self) -> None:
        if not self.closed:
            self._sealer.write([self._gathered], last=True)
            self.closed = True

    def _store(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        while view:  # An unbuffered file may take only a part.
            view = view[self._file.write(view) :]
