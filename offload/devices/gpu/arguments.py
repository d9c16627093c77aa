"""Checks what a GPU is asked to do. Kernels check nothing, and would read past a short input."""

from collections.abc import Collection

from offload.devices.contract import Batch
from offload.format import EPOCH_FRAMES, EPOCH_KEYS_SIZE, FRAME_SIZE, frame_count, stored_size
from offload.suites import Suite


def check_shape(batch: Batch, suites: Collection[str]) -> None:
    _check_suite(batch.suite, suites)
    if len(batch.keys) != EPOCH_KEYS_SIZE:
        raise ValueError(f"an epoch's keys are {EPOCH_KEYS_SIZE} bytes")
    if batch.first % EPOCH_FRAMES + frame_count(batch.length) > EPOCH_FRAMES:
        raise ValueError("a batch must stay within one epoch")
    if not batch.last and (batch.length % FRAME_SIZE or not batch.length):
        raise ValueError("only a blob's last frame may be short")


def check_batch(batch: Batch, leader: Batch, suites: Collection[str]) -> None:
    check_shape(batch, suites)
    if (batch.suite, batch.direction) != (leader.suite, leader.direction):
        raise ValueError("merged batches must share a suite and a direction")
    size = batch.length if batch.direction == "seal" else stored_size(batch.suite, batch.length)
    if sum(memoryview(piece).nbytes for piece in batch.pieces) != size:
        raise ValueError("the pieces don't add up to the batch's length")


def check_bare(
    suite: Suite, key: bytes, nonce: bytes, length: int, aad: bytes, suites: Collection[str]
) -> None:
    _check_suite(suite, suites)
    if len(key) != suite.key_size and (suite.name, len(key)) != ("3des", 8):
        raise ValueError("the key has the wrong size for the suite")
    if len(nonce) != suite.nonce_size:
        raise ValueError("the nonce has the wrong size for the suite")
    if aad and suite.legacy:
        raise ValueError("the suite takes no associated data")
    step = suite.bytes_per_count
    if suite.name == "seal" and int.from_bytes(nonce) * step + length > 2**32 * step:
        raise ValueError("SEAL's index would pass 0xffffffff")


def _check_suite(suite: Suite, suites: Collection[str]) -> None:
    if suite.name not in suites:
        raise ValueError(f"there is no kernel for {suite.name}")
