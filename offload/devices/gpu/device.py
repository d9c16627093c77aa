"""The device contract on one GPU. Each caller borrows a slot, so copies overlap others' kernels.

The GPU does the whole of an AEAD. For a stream cipher it makes only keystream: see `keystream`.
Memory is taken when work needs it, and is given back after a quiet spell.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

import numpy as np

from offload import _native
from offload.devices.contract import Batch, Keystream, MergingDevice, Output
from offload.devices.gpu import arguments, errors
from offload.devices.gpu.card import Bytes, Card
from offload.devices.gpu.kernels import RECIPES, TWIN_RECIPES
from offload.devices.gpu.keystream import KeystreamPool
from offload.devices.gpu.layout import GENUINE, Job, plan_bare, plan_batches
from offload.devices.gpu.slot import Slot
from offload.devices.gpu.twin_slot import Request, TwinSlot
from offload.errors import DamagedFrameError, DeviceError
from offload.format import EPOCH_FRAMES, FRAME_SIZE, Buffer, frame_count
from offload.suites import Suite

LIFETIME_SECONDS = 5.0
"""Older keystream is wiped, so that stalled transfers don't hold memory or secrets."""
IDLE_SECONDS = 30.0

AnySlot = TypeVar("AnySlot", Slot, TwinSlot)


class GpuDevice(MergingDevice):
    kind = "gpu"
    suites = (*RECIPES, *TWIN_RECIPES)
    twinned = tuple(TWIN_RECIPES)
    on_demand = True
    concurrency = 4  # One call each copying in, computing, copying out, and at work on the host.
    depth = 8
    merges_up_to = 16 << 20

    def __init__(self, name: str, card: Card) -> None:
        self.name = name
        self.card = card
        self.detail = card.model
        self._slots: list[Slot] = []
        self._twin_slots: list[TwinSlot] = []
        self._keystreams = KeystreamPool(card)
        self._used_at = time.monotonic()

    def connect(self) -> None:
        try:
            self.card.load()
            self.free()  # What failed calls left. None runs between a rest and a self-test.
        except Exception as error:
            raise errors.translated(error) from None

    def tidy(self) -> None:
        self._keystreams.expire(LIFETIME_SECONDS)

    def close(self) -> None:
        self._keystreams.expire(0)

    def poll(self) -> None:
        if time.monotonic() - self._used_at > IDLE_SECONDS:
            self.free()

    def free(self) -> None:
        if self._slots or self._twin_slots:
            try:
                self.card.select()  # CuPy frees memory on whichever GPU is the thread's.
                _wipe_and_free(self._slots)
                _wipe_and_free(self._twin_slots)
            except Exception as error:
                raise errors.translated(error) from None
            finally:
                self._keystreams.free_idle()

    def fetch(self, batch: Batch) -> Keystream | None:
        arguments.check_shape(batch, self.twinned)
        with self._borrowed(self._twin_slots, TwinSlot) as slot:
            return self._keystreams.fetch_ahead(slot, batch)

    def run_many(self, batches: Sequence[Batch]) -> list[Output | DamagedFrameError]:
        for batch in batches:
            arguments.check_batch(batch, batches[0], self.suites)
        if not batches or batches[0].suite.name in TWIN_RECIPES:
            return [self._run_twinned(batch) for batch in batches]
        job = plan_batches(batches)
        results, frame = [], 0
        with self._executed(job) as target:
            for batch, output in zip(batches, job.outputs, strict=True):
                count = frame_count(batch.length)
                results.append(_result(batch, target[frame : frame + count], target[output]))
                frame += count
        return results

    def bare(self, suite: Suite, key: bytes, nonce: bytes, data: Buffer, aad: bytes = b"") -> bytes:
        message = np.frombuffer(data, np.uint8)
        arguments.check_bare(suite, key, nonce, message.size, aad, self.suites)
        if suite.name in TWIN_RECIPES:
            stream = self._bare_keystream(suite, key, int.from_bytes(nonce), message.size)
            return (message ^ np.frombuffer(b"".join(stream), np.uint8)).tobytes()
        job = plan_bare(suite, key, nonce, data, aad)
        with self._executed(job) as target:
            return target[job.outputs[0]].tobytes()

    def _run_twinned(self, batch: Batch) -> Output | DamagedFrameError:
        with self._borrowed(self._twin_slots, TwinSlot) as slot:
            keystream = self._keystreams.fetch(slot, batch)
        try:
            output = keystream.apply(batch)
        except DamagedFrameError as error:
            return error
        finally:
            keystream.release()
        if output is None:
            raise DeviceError("its keystream did not cover the batch")
        return output

    def _bare_keystream(self, suite: Suite, key: bytes, first: int, size: int) -> Iterator[bytes]:
        for start in range(0, size, step := EPOCH_FRAMES * FRAME_SIZE):
            counter = (first + start // suite.bytes_per_count) % 2**64
            request = Request(suite, key, counter, min(step, size - start))
            with self._borrowed(self._twin_slots, TwinSlot) as slot:
                stream = self._keystreams.bare(slot, request)
            yield stream

    @contextmanager
    def _executed(self, job: Job) -> Iterator[Bytes]:
        with self._borrowed(self._slots, Slot) as slot:
            try:
                slot.stage(job)
                yield slot.execute(job)
            finally:
                slot.wipe_pinned(job)

    @contextmanager
    def _borrowed(self, idle: list[AnySlot], make: Callable[[Card], AnySlot]) -> Iterator[AnySlot]:
        self._used_at = time.monotonic()
        try:
            try:
                slot = idle.pop()
            except IndexError:
                slot = make(self.card)
            try:
                yield slot
            finally:
                idle.append(slot)
        except Exception as error:
            raise errors.translated(error) from None


def _wipe_and_free(idle: list[AnySlot]) -> None:
    """A slot that can't be wiped stays, so that its memory goes to nobody else."""
    with suppress(IndexError):
        while slot := idle.pop():
            try:
                slot.wipe()
            except BaseException:
                idle.append(slot)
                raise


def _result(batch: Batch, verdicts: Bytes, pinned: Bytes) -> Output | DamagedFrameError:
    if batch.direction == "open" and (bad := np.flatnonzero(verdicts != GENUINE)).size:
        return DamagedFrameError(batch.first + int(bad[0]))
    data = pinned.copy().data
    crc = 0
    if batch.checksum:
        for piece in batch.pieces if batch.direction == "seal" else [data]:
            crc = _native.crc32(piece, crc)
    return Output(data, crc)
