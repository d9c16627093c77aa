"""Plans a launch sequence: where every byte lies, and which kernels run. It touches no GPU.

    source:  raw keys | frame records | inputs        one copy in
    target:  a verdict for each frame | outputs       one copy out

The records mirror those of cuda/common.cuh.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offload.devices.contract import Batch
from offload.devices.gpu.kernels import RECIPES, Kernel
from offload.format import (
    EPOCH_FRAMES,
    EPOCH_KEYS_SIZE,
    FRAME_SIZE,
    LENGTH_HEADER,
    STORED_FRAME_SIZE,
    TAG_SIZE,
    Buffer,
    frame_count,
    stored_size,
)
from offload.suites import Suite

FRAME = np.dtype(
    [
        ("header_length", ">u4"),
        ("header_last", ">u4"),
        ("header_number", ">u8"),
        ("nonce_high", ">u4"),
        ("nonce_low", ">u8"),
        ("key", "<u4"),
        ("counter", "<u8"),
        *((name, "<u4") for name in ("source", "target", "length", "aad", "aad_length", "gmac")),
    ]
)
RAW_KEY = np.dtype(
    [("cipher", "u1", 32), ("mac", "u1", 32), ("cipher_size", "<u4"), ("mac_size", "<u4")]
)
SCHEDULE_SIZE = 19712
GENUINE = 1

_HEADER = LENGTH_HEADER.size
_LINE = 128  # Bodies start on a cache line, which keeps later frames' on 32-byte sectors.
_LARGEST_BUFFER = 2**31 - 1


class Launch(NamedTuple):
    kernel: Kernel
    blocks: int
    records: int
    """Where its first frame record lies in the source."""


class Input(NamedTuple):
    start: int
    pieces: Sequence[Buffer]


@dataclass(frozen=True, slots=True)
class Job:
    keys: Sequence[tuple[Buffer, Buffer]] = field(repr=False)
    """Cipher and MAC keys, as views: the only copy that is made is the one that gets wiped."""
    frames: NDArray[np.void]
    launches: Sequence[Launch]
    inputs: Sequence[Input] = field(repr=False)
    outputs: Sequence[slice]
    source_size: int
    target_size: int

    @property
    def keys_size(self) -> int:
        return _keys_size(len(self.keys))


class _Allocator:
    """Hands out aligned offsets in a buffer."""

    def __init__(self, taken: int) -> None:
        self.size = taken

    def take(self, size: int, lead: int = 0) -> int:
        """Where to put `size` bytes, of which the first `lead` come before the body."""
        start = _round_up(self.size + lead, _LINE) - lead
        self.size = _round_up(start + size, 16)
        if self.size > _LARGEST_BUFFER:
            raise ValueError("a launch takes less than 2 GiB")
        return start


def buffer_size(plaintext: int, batches: int) -> int:
    """The most that the source or the target takes for so much plaintext in so many batches."""
    per_frame = FRAME.itemsize + _HEADER + TAG_SIZE
    frames = frame_count(plaintext) + batches
    return plaintext + frames * per_frame + batches * (RAW_KEY.itemsize + 2 * _LINE)


def plan_batches(batches: Sequence[Batch]) -> Job:
    suite, direction = batches[0].suite, batches[0].direction
    for batch in batches:
        _check(batch, batches[0])
    recipe, sealing = RECIPES[suite.name], direction == "seal"
    counts = [frame_count(batch.length) for batch in batches]
    records, total = _keys_size(len(batches)), sum(counts)
    source, target = _Allocator(records + total * FRAME.itemsize), _Allocator(total)
    plain, stored = (source, target) if sealing else (target, source)
    plain_starts = [plain.take(batch.length) for batch in batches]
    stored_starts = [stored.take(stored_size(suite, batch.length), _HEADER) for batch in batches]

    def each_frame(values: Sequence[int]) -> NDArray[np.uint64]:
        return np.repeat(np.array(values, np.uint64), counts)

    position = np.arange(total, dtype=np.uint64)
    index = position - each_frame(np.cumsum([0, *counts[:-1]]).tolist())
    left = each_frame([batch.length for batch in batches]) - index * FRAME_SIZE
    number = each_frame([batch.first for batch in batches]) + index
    frames = np.zeros(total, FRAME)
    frames["length"] = frames["header_length"] = np.minimum(left, FRAME_SIZE)
    frames["header_last"] = each_frame([batch.last for batch in batches]) * (left <= FRAME_SIZE)
    frames["header_number"] = frames["nonce_low"] = number
    frames["key"] = each_frame(range(len(batches)))
    in_epoch = number % EPOCH_FRAMES * (FRAME_SIZE // recipe.counter_step)
    frames["counter"] = in_epoch if suite.legacy else recipe.first_counter
    plain_side, stored_side = ("source", "target") if sealing else ("target", "source")
    frames[plain_side] = each_frame(plain_starts) + index * FRAME_SIZE
    frames[stored_side] = each_frame(stored_starts) + index * STORED_FRAME_SIZE + _HEADER
    # The associated data is the expected length header, with which each record begins.
    frames["aad"] = records + position * FRAME.itemsize
    frames["aad_length"] = _HEADER
    frames["gmac"] = suite.legacy

    set_up = recipe.cipher_set_up + recipe.tag_set_up
    launches = [Launch(kernel, len(batches), records) for kernel in set_up]
    launches += [
        Launch(kernel, total, records) for kernel in (recipe.cipher, recipe.tag[direction])
    ]
    inputs, outputs = [], []
    for batch, plain_at, stored_at in zip(batches, plain_starts, stored_starts, strict=True):
        inputs.append(Input(plain_at if sealing else stored_at, batch.pieces))
        outputs.append(
            slice(stored_at, stored_at + stored_size(suite, batch.length))
            if sealing
            else slice(plain_at, plain_at + batch.length)
        )
    keys = [_keys_of(batch) for batch in batches]
    return Job(keys, frames, launches, inputs, outputs, source.size, target.size)


def plan_bare(suite: Suite, key: bytes, nonce: bytes, data: Buffer, aad: bytes) -> Job:
    """The cipher takes the message a frame's worth at a time. One more record covers it whole."""
    length = memoryview(data).nbytes
    _check_bare(suite, key, nonce, length, aad)
    recipe, count, records = RECIPES[suite.name], frame_count(length), _keys_size(1)
    tag_size = 0 if suite.legacy else TAG_SIZE
    source, target = _Allocator(records + (count + 1) * FRAME.itemsize), _Allocator(0)
    aad_start, data_start = source.take(len(aad)), source.take(length)
    start = target.take(_HEADER + length + tag_size, _HEADER) + _HEADER

    offset = np.arange(count + 1, dtype=np.uint64) * FRAME_SIZE
    offset[-1] = 0
    frames = np.zeros(count + 1, FRAME)
    frames["source"], frames["target"] = data_start + offset, start + offset
    frames["length"] = np.minimum(length - offset, FRAME_SIZE)
    frames["length"][-1] = length
    first_counter = int.from_bytes(nonce) if suite.legacy else recipe.first_counter
    frames["counter"] = np.uint64(first_counter) + offset // recipe.counter_step
    launches = [Launch(kernel, 1, records) for kernel in recipe.cipher_set_up]
    launches.append(Launch(recipe.cipher, count, records))
    if not suite.legacy:
        frames["nonce_high"] = int.from_bytes(nonce[:4])
        frames["nonce_low"] = int.from_bytes(nonce[4:])
        frames["aad"], frames["aad_length"] = aad_start, len(aad)
        launches[:0] = [Launch(kernel, 1, records) for kernel in recipe.tag_set_up]
        launches.append(Launch(recipe.tag["seal"], 1, records + count * FRAME.itemsize))
    inputs = [Input(aad_start, [aad]), Input(data_start, [data])]
    outputs = [slice(start, start + length + tag_size)]
    return Job([(key, key)], frames, launches, inputs, outputs, source.size, target.size)


def _keys_of(batch: Batch) -> tuple[Buffer, Buffer]:
    keys = memoryview(batch.keys)
    cipher = keys[: batch.suite.key_size]
    return cipher, keys[32:64] if batch.suite.legacy else cipher


def _check(batch: Batch, leader: Batch) -> None:
    """Kernels check nothing: a wrong size here would seal what an earlier call left behind."""
    _check_suite(batch.suite)
    if (batch.suite, batch.direction) != (leader.suite, leader.direction):
        raise ValueError("merged batches must share a suite and a direction")
    if len(batch.keys) != EPOCH_KEYS_SIZE:
        raise ValueError(f"an epoch's keys are {EPOCH_KEYS_SIZE} bytes")
    if batch.first % EPOCH_FRAMES + frame_count(batch.length) > EPOCH_FRAMES:
        raise ValueError("a batch must stay within one epoch")
    if not batch.last and (batch.length % FRAME_SIZE or not batch.length):
        raise ValueError("only a blob's last frame may be short")
    size = batch.length if batch.direction == "seal" else stored_size(batch.suite, batch.length)
    if sum(memoryview(piece).nbytes for piece in batch.pieces) != size:
        raise ValueError("the pieces don't add up to the batch's length")


def _check_bare(suite: Suite, key: bytes, nonce: bytes, length: int, aad: bytes) -> None:
    _check_suite(suite)
    if len(key) != suite.key_size and (suite.name, len(key)) != ("3des", 8):
        raise ValueError("the key has the wrong size for the suite")
    if len(nonce) != suite.nonce_size:
        raise ValueError("the nonce has the wrong size for the suite")
    if aad and suite.legacy:
        raise ValueError("the suite takes no associated data")
    step = RECIPES[suite.name].counter_step
    if suite.name == "seal" and int.from_bytes(nonce) * step + length > 2**32 * step:
        raise ValueError("SEAL's index would pass 0xffffffff")


def _check_suite(suite: Suite) -> None:
    if suite.name not in RECIPES:
        raise ValueError(f"there is no kernel for {suite.name}")


def _keys_size(count: int) -> int:
    return _round_up(count * RAW_KEY.itemsize, 16)


def _round_up(size: int, unit: int) -> int:
    return size + -size % unit
