"""Compares every byte that a GPU makes with what the CPU makes."""

import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from offload.devices.contract import Batch, Device, Output
from offload.errors import DamagedFrameError
from offload.format import EPOCH_FRAMES, EPOCH_KEYS_SIZE, FRAME_SIZE, STORED_FRAME_SIZE, frame_count
from offload.suites import Suite

# A cipher block, a pass of a tag's threads, each kernel's share of a frame, and a frame.
_SEAMS = (16, 64, 1024, 2048, 4096, 16384, 32768, FRAME_SIZE)
SIZES = (0, 1, *(seam + step for seam in _SEAMS for step in (-1, 0, 1)), EPOCH_FRAMES * FRAME_SIZE)


def faults(gpu: Device, cpu: Device, suite: Suite, sizes: Sequence[int], seed: int) -> list[str]:
    """Say what the GPU gets wrong: alone, merged, and with all its streams at work."""
    rng = random.Random(seed)
    batches = [_random_batch(suite, size, rng) for size in sizes]
    cases = [(batch, cpu.run(batch)) for batch in batches]
    groups = [[case] for case in cases] + [cases] * gpu.concurrency
    with ThreadPoolExecutor(gpu.concurrency) as pool:
        found = list(pool.map(lambda group: list(_frame_faults(gpu, group)), groups))
    return sorted(
        {fault for some in found for fault in some} | {*_bare_faults(gpu, cpu, suite, rng)}
    )


def _random_batch(suite: Suite, size: int, rng: random.Random) -> Batch:
    first = rng.getrandbits(40) * EPOCH_FRAMES + rng.randint(0, EPOCH_FRAMES - frame_count(size))
    keys = rng.randbytes(EPOCH_KEYS_SIZE)
    first = first if size else 0  # Only an empty blob has an empty frame.
    return Batch("seal", suite, keys, first, size, True, [rng.randbytes(size)], checksum=True)


def _frame_faults(gpu: Device, cases: Sequence[tuple[Batch, Output]]) -> Iterator[str]:
    def to_open(batch: Batch, stored: bytes | bytearray | memoryview) -> Batch:
        return replace(batch, direction="open", pieces=[stored])

    spoilt = [bytearray(sealed.data) for _, sealed in cases]
    for stored in spoilt:
        stored[len(stored) // 2] ^= 1
    batches = [batch for batch, _ in cases]
    sealed = gpu.run_many(batches)
    opened = gpu.run_many([to_open(batch, right.data) for batch, right in cases])
    refused = gpu.run_many(list(map(to_open, batches, spoilt)))
    for index, (batch, right) in enumerate(cases):
        if sealed[index] != right:
            yield f"seals {batch.length} bytes wrongly"
        if opened[index] != (batch.pieces[0], right.crc):
            yield f"opens {batch.length} bytes wrongly"
        error, frame = refused[index], batch.first + len(right.data) // 2 // STORED_FRAME_SIZE
        if not isinstance(error, DamagedFrameError) or error.frame != frame:
            yield f"misses damage in {batch.length} bytes"


def _bare_faults(gpu: Device, cpu: Device, suite: Suite, rng: random.Random) -> Iterator[str]:
    for key_size in (8, 24) if suite.name == "3des" else (suite.key_size,):
        key, nonce = rng.randbytes(key_size), b"\x7f" + rng.randbytes(suite.nonce_size - 1)
        message = rng.randbytes(FRAME_SIZE + 5), b"" if suite.legacy else rng.randbytes(21)
        if gpu.bare(suite, key, nonce, *message) != cpu.bare(suite, key, nonce, *message):
            yield f"the bare cipher is wrong under a key of {key_size} bytes"
