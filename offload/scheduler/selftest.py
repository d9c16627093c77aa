"""What a device must get right before it is trusted with data."""

import hashlib
import os
import random
from collections.abc import Callable, Iterable
from dataclasses import replace

from offload.devices.contract import Batch, Device, Output
from offload.errors import DamagedFrameError, WrongResultError
from offload.format import EPOCH_FRAMES, EPOCH_KEYS_SIZE, FRAME_SIZE
from offload.suites import SUITES, Suite

_KEYS = bytes(range(EPOCH_KEYS_SIZE))
_PLAINTEXT = (bytes(range(251)) * 300)[: FRAME_SIZE + 1001]
_FIRST_FRAME = 70

# The start of the SHA-256 of what the reference device makes of the above.
_ANSWERS = {
    "aes-256-gcm": "4b66c8acd4387095c2970871aedd1ae5",
    "aes-128-gcm": "19abea9f45e28576774089932675c581",
    "aes-128-ccm": "d1224b1e20f9fa851b037fece52ac496",
    "chacha20-poly1305": "47420bd503a15e272bc91d0a12147dfc",
    "aes-128-cbc": "7009f7246bbe5ba6924c8c330c6ea6a0",
    "aes-256-cbc": "2ffeeedecd7901d5d65ad939f982307c",
    "3des": "63b1feb7c6ddc7d450e4c866038f2298",
    "seal": "a1bc77a4af5d3fb96a71ab02883fcbcc",
}
_SHORT = 4096 + 101
"""The plaintext's length for a slow device. It still reaches SEAL's second index."""
_SHORT_ANSWERS = {
    "aes-256-gcm": "8885fa7bf58976e720b86a01b171dad4",
    "aes-128-gcm": "b16d1d64865e0ea782ea85f0195e1f50",
    "aes-128-ccm": "83c8cd7f0ef12d266d3725aec65a8186",
    "chacha20-poly1305": "a5fac0daa9c7a7eb15796d230a8ddb1a",
    "aes-128-cbc": "de8360fb77a5d919d096ec2313c0f8f4",
    "aes-256-cbc": "a4d4d6afaff9423407216e3e2663edbd",
    "3des": "879e06cf5ba7dae914f528221fecd40f",
    "seal": "3fe50d3647ef8c463e421d68a4e3d8fb",
}


def check_known_answers(device: Device, suites: Iterable[str] | None = None) -> None:
    plaintext = _PLAINTEXT[:_SHORT] if device.slow else _PLAINTEXT
    answers = _SHORT_ANSWERS if device.slow else _ANSWERS
    for name in suites or device.suites:
        batch = Batch("seal", SUITES[name], _KEYS, _FIRST_FRAME, len(plaintext), True, [plaintext])
        sealed = bytes(device.run(batch).data)
        if hashlib.sha256(sealed).hexdigest()[:32] != answers[name]:
            raise WrongResultError(f"it sealed {name} wrongly")
        _expect(device, [_opening(batch, sealed)], [plaintext])


def check_random_batches(device: Device, name: str, on_cpu: Callable[[Batch], Output]) -> None:
    """Every shape of batch under keys of its own, merged where the device merges, and damaged."""
    batches = [_random_batch(SUITES[name], *shape) for shape in _shapes(device.slow)]
    sealed = [bytes(on_cpu(batch).data) for batch in batches]
    _expect(device, batches, list(sealed))
    damaged = bytearray(sealed[1])
    damaged[random.randrange(len(damaged))] ^= 1
    openings = [_opening(batches[1], bytes(damaged)), *map(_opening, batches, sealed)]
    _expect(device, openings, [None, *(b"".join(batch.pieces) for batch in batches)])


def _shapes(slow: bool) -> list[tuple[int, int, bool]]:
    """The first frame, length and `last` flag of each test batch."""
    far = random.randrange(1 << 33, 1 << 40) * EPOCH_FRAMES
    tail = random.randrange(1, 100 if slow else FRAME_SIZE)
    return [
        (0, 0, True),
        (0, random.randrange(1, 16), True),
        (random.randrange(EPOCH_FRAMES), 16 * random.randrange(1, 512), True),
        (EPOCH_FRAMES - 1, 100, True) if slow else (EPOCH_FRAMES - 1, FRAME_SIZE, False),
        (far + random.randrange(60), FRAME_SIZE + tail, True),
    ]


def _random_batch(suite: Suite, first: int, length: int, last: bool) -> Batch:
    plaintext, cut = os.urandom(length), random.randint(0, length)
    pieces = [plaintext[:cut], plaintext[cut:]]
    return Batch("seal", suite, os.urandom(EPOCH_KEYS_SIZE), first, length, last, pieces)


def _opening(batch: Batch, stored: bytes) -> Batch:
    return replace(batch, direction="open", pieces=[stored])


def _expect(device: Device, batches: list[Batch], expected: list[bytes | None]) -> None:
    """Raise unless the device gives these outputs. None means that it must refuse the batch."""
    if sum(batch.length for batch in batches) <= device.merges_up_to:
        results = device.run_many(batches)
    else:
        results = [result for batch in batches for result in device.run_many([batch])]
    got = [None if isinstance(each, DamagedFrameError) else bytes(each.data) for each in results]
    if got != expected:
        raise WrongResultError(
            f"it could not {batches[0].direction} {batches[0].suite.name} rightly"
        )
