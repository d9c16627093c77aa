"""Keystream from a GPU, held in pinned memory until its data comes.

The host checks it in two ways. When it arrives, the CPU recomputes one random frame, against a
mistake that both kernels share. Then, in the pass that applies a frame, the CPU digests that frame
and compares the result with the card's digest of the twin. The digest's key is new for each call,
so stale output can't pass.
"""

import os
import random
import threading
import time
import weakref
from collections.abc import Callable

from offload import _native
from offload.devices.contract import Batch, Output
from offload.devices.gpu.card import Bytes, Card
from offload.devices.gpu.twin_slot import DIGESTS_SIZE, Request, TwinSlot
from offload.errors import DamagedFrameError, WrongResultError
from offload.format import EPOCH_FRAMES, FRAME_SIZE, TAG_SIZE, frame_count

MOST_AHEAD = 16
"""How many runs of keystream, of up to an epoch each, may wait for their data at once."""

_BUFFER_SIZE = DIGESTS_SIZE + EPOCH_FRAMES * FRAME_SIZE


class PinnedKeystream:
    def __init__(
        self, batch: Batch, digest_key: bytes, pinned: Bytes, give_back: Callable[[Bytes], None]
    ) -> None:
        self.made_at = time.monotonic()
        self._suite, self._keys, self._first = batch.suite, batch.keys, batch.first
        self._digest_key = digest_key
        self._pinned: Bytes | None = pinned
        self._digests = pinned.data[:DIGESTS_SIZE]
        self._stream = pinned.data[DIGESTS_SIZE : DIGESTS_SIZE + batch.length]
        self._used = 0
        """The frames that were applied or passed over, and so are wiped."""
        self._give_back = give_back
        self._lock = threading.Lock()

    def __del__(self) -> None:
        self.release()

    @property
    def is_held(self) -> bool:
        return self._pinned is not None

    def recompute_a_frame(self) -> None:
        # A short last frame would say less about the key, so it is taken only if it is alone.
        index = random.randrange(len(self._stream) // FRAME_SIZE or 1)
        frame = self._stream[index * FRAME_SIZE : (index + 1) * FRAME_SIZE]
        if not _native.keystream_matches(
            self._suite.number, self._keys, self._first + index, frame
        ):
            raise WrongResultError(f"its {self._suite.name} keystream differed from the CPU's")

    def apply(self, batch: Batch) -> Output | None:
        start = batch.first - self._first
        stop = start + frame_count(batch.length)
        with self._lock:
            if (
                self._pinned is None
                or (batch.suite, batch.keys) != (self._suite, self._keys)
                or start < self._used
                or start * FRAME_SIZE + batch.length > len(self._stream)
            ):
                return None
            if start > self._used:
                self._wipe(self._pinned, start)
            try:
                return self._apply(batch, start, stop)
            except BaseException:
                self._wipe(self._pinned, stop)  # The native pass wipes nothing that it refuses.
                raise
            finally:
                self._used = stop

    def release(self) -> None:
        with self._lock:
            pinned, self._pinned = self._pinned, None
        if pinned is not None:
            self._wipe(pinned, EPOCH_FRAMES)
            pinned[:DIGESTS_SIZE] = 0
            # A stalled transfer keeps this object, and its views would keep the memory pinned.
            self._stream = self._digests = memoryview(b"")
            self._give_back(pinned)

    def _apply(self, batch: Batch, start: int, stop: int) -> Output:
        where = (batch.suite.number, batch.keys, batch.first, batch.last)
        stream = self._stream[start * FRAME_SIZE : stop * FRAME_SIZE]
        digests = self._digests[start * TAG_SIZE : stop * TAG_SIZE]
        twin = (1, stream, self._digest_key, digests)  # One thread, whose time calibration sees.
        try:
            if batch.direction == "seal":
                return Output(*_native.seal_with(*where, batch.pieces, batch.checksum, *twin))
            stored = batch.pieces[0]
            return Output(*_native.open_with(*where, batch.length, stored, batch.checksum, *twin))
        except _native.BadFrame as error:
            raise DamagedFrameError(error.args[0]) from None
        except _native.WrongKeystream:
            raise WrongResultError(f"its two {batch.suite.name} keystreams differed") from None

    def _wipe(self, pinned: Bytes, stop: int) -> None:
        end = min(stop * FRAME_SIZE, len(self._stream))
        pinned[DIGESTS_SIZE + self._used * FRAME_SIZE : DIGESTS_SIZE + end] = 0


class KeystreamPool:
    """The pinned memory for keystream. Every idle buffer is wiped."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._idle: list[Bytes] = []
        self._ahead: list[weakref.ref[PinnedKeystream]] = []
        self._lock = threading.Lock()
        self._fetching = 0

    def fetch(self, slot: TwinSlot, batch: Batch) -> PinnedKeystream:
        """For a batch whose data is here. The device's concurrency bounds these."""
        suite, digest_key, pinned = batch.suite, os.urandom(32), self._take()
        counter = batch.first % EPOCH_FRAMES * FRAME_SIZE // suite.bytes_per_count
        key = memoryview(batch.keys)[: suite.key_size]
        slot.make(Request(suite, key, counter, batch.length, batch.first, digest_key), pinned)
        keystream = PinnedKeystream(batch, digest_key, pinned, self._idle.append)
        try:
            keystream.recompute_a_frame()
        except BaseException:
            keystream.release()
            raise
        return keystream

    def fetch_ahead(self, slot: TwinSlot, batch: Batch) -> PinnedKeystream | None:
        with self._lock:
            if len(self._held()) + self._fetching >= MOST_AHEAD:
                return None
            self._fetching += 1
        keystream = None
        try:
            return (keystream := self.fetch(slot, batch))
        finally:
            with self._lock:
                self._fetching -= 1
                if keystream is not None:
                    self._ahead.append(weakref.ref(keystream))

    def bare(self, slot: TwinSlot, request: Request) -> bytes:
        """Keystream with no twin, which the caller must check."""
        pinned = self._take()
        slot.make(request, pinned)
        stream = pinned[DIGESTS_SIZE : DIGESTS_SIZE + request.length].tobytes()
        pinned[: DIGESTS_SIZE + request.length] = 0
        self._idle.append(pinned)
        return stream

    def expire(self, seconds: float) -> None:
        """Wipe the keystream that has waited so long for its data."""
        with self._lock:
            held = self._held()
        for keystream in held:
            if time.monotonic() - keystream.made_at >= seconds:
                keystream.release()

    def free_idle(self) -> None:
        self._idle.clear()

    def _held(self) -> list[PinnedKeystream]:
        held = [each for reference in self._ahead if (each := reference()) and each.is_held]
        self._ahead = [weakref.ref(each) for each in held]
        return held

    def _take(self) -> Bytes:
        try:
            return self._idle.pop()
        except IndexError:
            return self._card.pin(_BUFFER_SIZE)
