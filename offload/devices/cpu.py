"""The CPU through the native extension: a batch a call, with the GIL released."""

from offload import _native
from offload.devices.contract import Batch, Device, Output
from offload.errors import DamagedFrameError
from offload.format import Buffer
from offload.suites import Suite


def _keep_buffers_mapped() -> None:
    """Free one large block, never touched.

    glibc then serves blocks up to that size from its heap and keeps twice as much when freed.
    Otherwise it returns each batch's buffer to the system, and the page faults cost more than AES.
    """
    bytes(24 << 20)


class CpuDevice(Device):
    name = "cpu"
    kind = "cpu"

    def __init__(self, threads: int | None = None, *, portable: bool = False) -> None:
        self.concurrency = threads or _native.usable_cores()
        self._portable = portable
        _keep_buffers_mapped()
        kernels = _native.instruction_set(portable)
        self.detail = f"native, {kernels} kernels, {self.concurrency} threads"

    def run(self, batch: Batch) -> Output:
        where = (batch.suite.number, batch.keys, batch.first, batch.last)
        how = (batch.checksum, self.concurrency, self._portable)
        if batch.direction == "seal":
            return Output(*_native.seal(*where, batch.pieces, *how))
        try:
            return Output(*_native.open(*where, batch.length, batch.pieces[0], *how))
        except _native.BadFrame as error:
            raise DamagedFrameError(error.args[0]) from None

    def run_bare(self, batch: Batch) -> Output:
        if batch.suite.legacy or len(batch.pieces) != 1:
            return super().run_bare(batch)
        what = (batch.suite.number, batch.keys, batch.first, batch.pieces[0])
        return Output(_native.bare_frames(*what, self.concurrency), 0)

    def bare(self, suite: Suite, key: bytes, nonce: bytes, data: Buffer, aad: bytes = b"") -> bytes:
        return _native.bare(suite.number, key, nonce, data, aad, self.concurrency, self._portable)
