"""A file object that encrypts what is written to it."""

import io
from types import TracebackType
from typing import BinaryIO, Self

from offload.devices.contract import FULL_BATCH, Kind
from offload.format import Buffer
from offload.scheduler.core import Scheduler, scheduler_for
from offload.sealing import Sealer
from offload.suites import DEFAULT_CIPHER, suite_named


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
        scheduler = scheduler_for(scheduler, device)
        self._file = file
        suite = suite_named(cipher)
        scheduler.require(suite, device)
        self._sealer = Sealer(key, suite, self._store, scheduler, kind=device)
        self._gathered = bytearray()
        self.closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        if kind is None:
            self.close()
        self._sealer.abandon()
        self.closed = True

    def write(self, data: Buffer) -> int:
        if self.closed or not self._sealer.open:
            raise ValueError("This writer is closed, or has failed.")
        view = memoryview(data)
        # Gather small writes, since each batch has a fixed cost.
        if len(self._gathered) + view.nbytes < FULL_BATCH:
            self._gathered += view
        else:
            gathered, self._gathered = self._gathered, bytearray()
            self._sealer.write([gathered, view], lent=not isinstance(view.obj, bytes))
        return view.nbytes

    def flush(self) -> None:
        """Flush the file. The latest bytes reach it only with later writes, or `close`."""
        self._file.flush()

    def close(self) -> None:
        if not self.closed:
            self._sealer.write([self._gathered], last=True)
            self.closed = True

    def _store(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        while view:  # An unbuffered file may take only a part.
            taken: int | None = self._file.write(view)
            if taken is None:
                if isinstance(self._file, io.RawIOBase):
                    raise BlockingIOError("The file must be a blocking one.")
                return  # A file-like object that returns None has taken everything.
            view = view[taken:]
