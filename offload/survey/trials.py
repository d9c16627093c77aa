"""The pieces of work that are timed. Each takes a size in bytes."""

import os
from collections.abc import Callable, Iterator, Mapping

from offload.devices.contract import FULL_BATCH, Batch, Device, Kind
from offload.errors import DeviceError
from offload.format import FRAME_SIZE, new_key
from offload.scheduler.core import Scheduler
from offload.scheduler.lane import Flow
from offload.scheduler.ordered import OrderedStream
from offload.sealing import Sealer
from offload.suites import SUITES, Suite

Trial = Callable[[int], object]


class OnDevice:
    """Work through a scheduler, so that an accelerator pays for its copies and checks."""

    def __init__(self, device: Device, scheduler: Scheduler) -> None:
        self._device = device
        self._scheduler = scheduler
        self._plaintext = memoryview(os.urandom(FULL_BATCH))

    def seal(self, suite: Suite, size: int) -> None:
        """Seal a whole blob, as for an upload."""
        sealer = Sealer(
            new_key(), suite, len, self._scheduler, kind=self._device.kind, checksum=True
        )
        for start in range(0, size, FULL_BATCH):
            sealer.write([self._plaintext[: size - start]], last=start + FULL_BATCH >= size)
        self._require_own_work(sealer.bytes_by_kind, size)

    def encrypt(self, suite: Suite, key_size: int, session: int | None, size: int) -> None:
        """Run the bare cipher, with a new key every `session` bytes."""
        stream = OrderedStream(self._scheduler, Flow(self._device.kind))
        for _ in stream.run(self._bare_batches(suite, key_size, session or size, size)):
            pass
        self._require_own_work(stream.bytes_by_kind, size)

    def _bare_batches(
        self, suite: Suite, key_size: int, session: int, size: int
    ) -> Iterator[Batch]:
        key = b""
        for start in range(0, size, step := min(session, FULL_BATCH)):
            key = key if start % session else os.urandom(key_size)
            piece, first = self._plaintext[: min(step, size - start)], start % session // FRAME_SIZE
            last = start + step >= size
            yield Batch("seal", suite, key, first, len(piece), last, [piece], bare=True)

    def _require_own_work(self, done: Mapping[Kind, int], size: int) -> None:
        if done.get(self._device.kind) != size:
            raise DeviceError("it failed while it was being measured")


def seal_lanes() -> list[int]:
    from offload import _native

    return _native.seal_lanes()


def seal_keystream(lanes: int, threads: int, session: int, size: int) -> None:
    from offload import _native

    _native.seal_trial(os.urandom(SUITES["seal"].key_size), size, session, lanes, threads)


def openssl_3des() -> Trial | None:
    """The peer of Yeh's thesis, on one core. None where OpenSSL has dropped it."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.ciphers import Cipher, modes

    try:
        from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES

        encryptor = Cipher(TripleDES(os.urandom(24)), modes.ECB()).encryptor()
    except (ImportError, UnsupportedAlgorithm):
        return None
    plaintext = memoryview(os.urandom(FULL_BATCH))

    def encrypt(size: int) -> None:
        for start in range(0, size, FULL_BATCH):
            encryptor.update(plaintext[: size - start])

    return encrypt
