"""Blocks of plaintext beside their ciphertext, as a NumPy file: data to train or test on."""

import hashlib
import io
import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from offload.devices.contract import FULL_BATCH, Batch, Kind
from offload.devices.reference import ReferenceDevice
from offload.errors import DeviceError
from offload.format import FRAME_SIZE, frame_count
from offload.scheduler.core import Scheduler
from offload.scheduler.lane import Flow
from offload.scheduler.ordered import OrderedStream
from offload.suites import Suite

_BLOCK_SIZES = {"3des": 8, "chacha20-poly1305": 64}
_STEPS: dict[Kind | None, int] = {"fpga": FRAME_SIZE, "gpu": FULL_BATCH}
"""Bytes in a batch. The CPU's default is small enough to stay in its cache between stages."""
_CHECK_EVERY = 256
"""About one frame in this many is checked, as pycryptodome's 3-DES is a hundred times slower."""


@dataclass(frozen=True)
class Recipe:
    """All that decides the file's bytes."""

    suite: Suite
    key: bytes = field(repr=False)
    seed: int
    count: int

    @property
    def block_size(self) -> int:
        return _BLOCK_SIZES.get(self.suite.name, 16)

    @property
    def size(self) -> int:
        """The plaintext's size in bytes."""
        return self.count * self.block_size


class Made(NamedTuple):
    bytes_by_kind: Mapping[Kind, int]
    checked: int
    """Blocks that were compared with pycryptodome's."""


def key_from(seed: int, suite: Suite) -> bytes:
    return _derive("key", seed)[: suite.key_size]


def write(
    file: BinaryIO,
    recipe: Recipe,
    scheduler: Scheduler,
    kind: Kind | None = None,
    advance: Callable[[int], None] = lambda _: None,
) -> Made:
    """An array of bytes shaped (count, 2, block size), with the plaintext first in each pair."""
    scheduler.require(recipe.suite, kind)
    file.write(_header(recipe))
    stream = OrderedStream(scheduler, Flow(kind))
    sent: deque[Batch] = deque()
    sampler = _Sampler(recipe)
    writing: deque[Future[int]] = deque()

    def batches() -> Iterator[Batch]:
        for batch in _batches(recipe, _STEPS.get(kind, FULL_BATCH // 2)):
            sent.append(batch)
            yield batch

    with ThreadPoolExecutor(1) as writer:
        for ciphertext in stream.run(batches()):
            batch = sent.popleft()
            pairs = _interleave(batch.pieces[0], ciphertext, recipe.block_size)
            sampler.see(pairs, batch)
            writing.append(writer.submit(file.write, pairs.reshape(-1).data))
            if len(writing) > 2:
                writing.popleft().result()
            advance(len(pairs))
        for each in writing:
            each.result()
    return Made(stream.bytes_by_kind, sampler.checked)


def _header(recipe: Recipe) -> bytes:
    header, shape = io.BytesIO(), (recipe.count, 2, recipe.block_size)
    fields = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def _derive(purpose: str, seed: int) -> bytes:
    return hashlib.sha256(f"{purpose} {seed}".encode()).digest()


def _batches(recipe: Recipe, step: int) -> Iterator[Batch]:
    """The plaintext is a keystream: that is four times as fast as NumPy's generators."""
    aes = algorithms.AES(_derive("plaintext", recipe.seed)[:16])
    source, zeros = Cipher(aes, modes.CTR(bytes(16))).encryptor(), memoryview(bytes(step))
    suite, key = recipe.suite, recipe.key
    for start in range(0, recipe.size, step):
        length = min(step, recipe.size - start)
        last, plaintext = start + length == recipe.size, np.empty(length, np.uint8).data
        source.update_into(zeros[:length], plaintext)
        yield Batch("seal", suite, key, start // FRAME_SIZE, length, last, [plaintext], bare=True)


def _interleave(plaintext: Any, ciphertext: Any, block_size: int) -> NDArray[np.uint8]:
    block = np.dtype(f"V{block_size}")
    pairs = np.empty((len(plaintext) // block_size, 2), block)
    pairs[:, 0], pairs[:, 1] = np.frombuffer(plaintext, block), np.frombuffer(ciphertext, block)
    return pairs.view(np.uint8).reshape(-1, 2, block_size)


class _Sampler:
    """Checks the first frame, the last, and some at random, just before they are written."""

    def __init__(self, recipe: Recipe) -> None:
        self.checked = 0
        self._recipe = recipe
        self._due = 0

    def see(self, pairs: NDArray[np.uint8], batch: Batch) -> None:
        end, blocks = batch.first + frame_count(batch.length), FRAME_SIZE // pairs.shape[2]
        frames = {end - 1} if batch.last else set()
        while self._due < end:
            frames.add(self._due)
            self._due += random.randint(1, 2 * _CHECK_EVERY)
        for frame in frames:
            self._check(pairs[(frame - batch.first) * blocks :][:blocks], frame)

    def _check(self, pairs: NDArray[np.uint8], frame: int) -> None:
        plaintext, suite, key = pairs[:, 0].tobytes(), self._recipe.suite, self._recipe.key
        batch = Batch("seal", suite, key, frame, len(plaintext), True, [plaintext], bare=True)
        if bytes(ReferenceDevice().run_bare(batch).data) != pairs[:, 1].tobytes():
            raise DeviceError(f"The ciphertext of frame {frame} is not pycryptodome's.")
        self.checked += len(pairs)
