"""Plans an AEAD's launches: where every byte lies, and which kernels run. It touches no GPU.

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
        *((name, "<u4") for name in ("source", "target", "length", "aad", "aad_length", "padding")),
    ]
)
RAW_KEY = np.dtype([("bytes", "u1", 32), ("size", "<u4")])
SCHEDULE_SIZE = 10496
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
    keys: Sequence[Buffer] = field(repr=False)
    """They are views, so the only copy that is made is the one that gets wiped."""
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


def plan_batches(batches: Sequence[Batch]) -> Job:
    suite, direction = batches[0].suite, batches[0].direction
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
    frames["counter"] = recipe.first_counter
    plain_side, stored_side = ("source", "target") if sealing else ("target", "source")
    frames[plain_side] = each_frame(plain_starts) + index * FRAME_SIZE
    frames[stored_side] = each_frame(stored_starts) + index * STORED_FRAME_SIZE + _HEADER
    # The associated data is the expected length header, with which each record begins.
    frames["aad"] = records + position * FRAME.itemsize
    frames["aad_length"] = _HEADER

    launches = [Launch(kernel, len(batches), records) for kernel in recipe.set_up]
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
    keys = [memoryview(batch.keys)[: suite.key_size] for batch in batches]
    return Job(keys, frames, launches, inputs, outputs, source.size, target.size)


def plan_bare(suite: Suite, key: bytes, nonce: bytes, data: Buffer, aad: bytes) -> Job:
    """The cipher takes the message a frame's worth at a time. One more record covers it whole."""
    length = memoryview(data).nbytes
    recipe, count, records = RECIPES[suite.name], frame_count(length), _keys_size(1)
    source, target = _Allocator(records + (count + 1) * FRAME.itemsize), _Allocator(0)
    aad_start, data_start = source.take(len(aad)), source.take(length)
    start = target.take(_HEADER + length + TAG_SIZE, _HEADER) + _HEADER

    offset = np.arange(count + 1, dtype=np.uint64) * FRAME_SIZE
    offset[-1] = 0
    frames = np.zeros(count + 1, FRAME)
    frames["source"], frames["target"] = data_start + offset, start + offset
    frames["length"] = np.minimum(length - offset, FRAME_SIZE)
    frames["length"][-1] = length
    frames["counter"] = recipe.first_counter + offset // recipe.counter_step
    frames["nonce_high"] = int.from_bytes(nonce[:4])
    frames["nonce_low"] = int.from_bytes(nonce[4:])
    frames["aad"], frames["aad_length"] = aad_start, len(aad)
    launches = [Launch(kernel, 1, records) for kernel in recipe.set_up]
    launches.append(Launch(recipe.cipher, count, records))
    launches.append(Launch(recipe.tag["seal"], 1, records + count * FRAME.itemsize))
    inputs = [Input(aad_start, [aad]), Input(data_start, [data])]
    outputs = [slice(start, start + length + TAG_SIZE)]
    return Job([key], frames, launches, inputs, outputs, source.size, target.size)


def _keys_size(count: int) -> int:
    return _round_up(count * RAW_KEY.itemsize, 16)


def _round_up(size: int, unit: int) -> int:
    return size + -size % unit
