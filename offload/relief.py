"""Says whether a GPU would relieve this machine's CPU of a cipher's work, without needing a GPU."""

import os
import time
from collections.abc import Callable, Sequence
from functools import cache, partial

from offload.devices.contract import BATCH_FRAMES, FULL_BATCH, Batch, Device
from offload.format import EPOCH_FRAMES, EPOCH_KEYS_SIZE, FRAME_SIZE, TAG_SIZE, Buffer, frame_count
from offload.scheduler.checks import Verify
from offload.scheduler.member import DeviceStatus
from offload.scheduler.policy import WORTHWHILE_RELIEF
from offload.suites import DEFAULT_CIPHER, SUITES, Suite

_EPOCH = EPOCH_FRAMES * FRAME_SIZE
_CALL_SECONDS = 250e-6
"""An allowance for the host's part of one call to a GPU, CUDA's own work included."""
_REPEATS = 5

ABOUT_BOARDS = "A board is a demonstration. Its serial link is far slower than the CPU's ciphers."


def about_gpus(suite: Suite, verify: Verify, devices: Sequence[DeviceStatus]) -> str:
    """The first call for a stream cipher takes some milliseconds, to measure the CPU."""
    if not suite.bytes_per_count or verify == "all":
        when = " while verify is set to all" if suite.bytes_per_count else ""
        return (
            f"A GPU would not help with {suite.name}{when}. The CPU must recompute the GPU's work "
            "to check it, which costs more than doing that work alone."
        )
    if not any(each.name == "cpu" and each.state == "ready" for each in devices):
        return f"A GPU can't help with {suite.name} until the native extension is built."
    measured = _measured_share(suite, devices)
    share = _estimated_share(suite) if measured is None else measured
    how = "an estimate, from this CPU alone" if measured is None else "measured with this GPU"
    verdict = "would help" if share < WORTHWHILE_RELIEF else "would not help"
    policy = ", under the policy spare-cpu" if share < WORTHWHILE_RELIEF else ""
    usual = _cpu_seconds(SUITES[DEFAULT_CIPHER]) / _cpu_seconds(suite)
    return (
        f"A GPU {verdict} with {suite.name}{policy}. On large files, the CPU would spend about "
        f"{share:.0%} of the time that it spends on this cipher alone ({how}). With "
        f"{DEFAULT_CIPHER} and no GPU, it would spend about {usual:.0%}."
    )


def digests_of(cpu: Device, digest_key: bytes, first: int, keystream: Buffer) -> bytes:
    """What a GPU gives for its twin: each frame's GCM tag, with the keystream as the ciphertext."""
    digests, view = [], memoryview(keystream)
    for index in range(frame_count(len(view))):
        encrypt = partial(cpu.bare, SUITES["aes-256-gcm"], digest_key, (first + index).to_bytes(12))
        # Counter mode undoes itself, so the second ciphertext is the keystream.
        once = encrypt(view[index * FRAME_SIZE : (index + 1) * FRAME_SIZE])
        digests.append(encrypt(memoryview(once)[:-TAG_SIZE])[-TAG_SIZE:])
    return b"".join(digests)


def _measured_share(suite: Suite, devices: Sequence[DeviceStatus]) -> float | None:
    costs = [
        (each.kind, cost.cpu_seconds(_EPOCH))
        for each in devices
        if each.state == "ready" and (cost := each.fitted.get((suite.name, "seal")))
    ]
    on_cpu, on_gpu = ([cost for its, cost in costs if its == kind] for kind in ("cpu", "gpu"))
    return min(on_gpu) / min(on_cpu) if on_cpu and on_gpu else None


@cache
def _estimated_share(suite: Suite) -> float:
    from offload import _native
    from offload.devices.cpu import CpuDevice

    cpu, batch, digest_key = CpuDevice(1), _batch(suite), os.urandom(32)
    key = batch.keys[: suite.key_size]
    keystream = cpu.bare(suite, key, bytes(suite.nonce_size), bytes(FULL_BATCH))
    digests = digests_of(cpu, digest_key, 0, keystream)
    copies = [bytearray(keystream) for _ in range(_REPEATS)]  # Applying a keystream wipes it.
    seal = partial(_native.seal_with, suite.number, batch.keys, 0, False, batch.pieces, True, 1)
    applying = _least_seconds(lambda: seal(copies.pop(), digest_key, digests))
    alone = _cpu_seconds(suite)
    return (applying + _CALL_SECONDS * BATCH_FRAMES / EPOCH_FRAMES) / alone + 1 / EPOCH_FRAMES


@cache
def _cpu_seconds(suite: Suite) -> float:
    from offload.devices.cpu import CpuDevice

    return _least_seconds(partial(CpuDevice(1).run, _batch(suite)))


def _batch(suite: Suite) -> Batch:
    plaintext = os.urandom(FULL_BATCH)
    return Batch("seal", suite, bytes(EPOCH_KEYS_SIZE), 0, FULL_BATCH, False, [plaintext], True)


def _least_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(_REPEATS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)
