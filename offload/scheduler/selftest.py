"""Known answers that a device must give before it is trusted with data."""

import hashlib

from offload.devices.contract import Batch, Device
from offload.errors import DeviceError
from offload.format import EPOCH_KEYS_SIZE, FRAME_SIZE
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


def check_known_answers(device: Device) -> None:
    for name in device.suites:
        suite = SUITES[name]
        sealed = sealed_sample(device, suite)
        if hashlib.sha256(sealed).hexdigest()[:32] != _ANSWERS[name]:
            raise DeviceError(f"it seals {name} wrongly")
        batch = Batch("open", suite, _KEYS, _FIRST_FRAME, len(_PLAINTEXT), True, [sealed])
        if device.run(batch).data != _PLAINTEXT:
            raise DeviceError(f"it opens {name} wrongly")


def sealed_sample(device: Device, suite: Suite) -> bytes:
    batch = Batch("seal", suite, _KEYS, _FIRST_FRAME, len(_PLAINTEXT), True, [_PLAINTEXT])
    return bytes(device.run(batch).data)
