"""What the GPU device must do beyond the contract that tests/library holds every device to."""

from dataclasses import replace
from itertools import count

import pytest
from Crypto.Cipher import ChaCha20

from offload.devices.contract import Batch
from offload.devices.gpu.device import GpuDevice
from offload.devices.gpu.layout import SCHEDULE_SIZE, buffer_size, plan_batches
from offload.devices.gpu.slot import Slot
from offload.devices.reference import ReferenceDevice
from offload.errors import DeviceError
from offload.suites import SUITES
from tests.gpu import shim_device
from tests.gpu.shim import ShimCard, ShimStream
from tests.support import F, noise

KEYS = noise(96)
every_suite = pytest.mark.parametrize("name", GpuDevice.suites)


def to_seal(name, size, keys=KEYS):
    return Batch("seal", SUITES[name], keys, 0, size, True, [noise(size)])


class WatchedCard(ShimCard):
    """Keeps hold of all the memory that it hands out."""

    def __init__(self):
        super().__init__()
        self.memories, self.pins = [], []

    def allocate(self, size):
        self.memories.append(super().allocate(size))
        return self.memories[-1]

    def pin(self, size):
        self.pins.append(super().pin(size))
        return self.pins[-1]

    def holds_keys(self):
        on_device = [self.read(memory.ptr, memory.size) for memory in self.memories]
        everything = b"".join([*on_device, *self.pins])
        raw = any(KEYS[at : at + 8] in everything for at in range(0, 64, 8))
        schedules = b"".join(each for each in on_device if len(each) % SCHEDULE_SIZE == 0)
        assert schedules
        return raw or bool(schedules.strip(b"\0\xa5"))  # Wiped, or never used.

    def holds_data(self):
        """Anything but zeros, and what fresh memory is filled with."""
        on_device = (self.read(memory.ptr, memory.size) for memory in self.memories)
        return bool(b"".join([*on_device, *self.pins]).strip(b"\0\xa5\x5a"))


class OneSmallSlot(GpuDevice):
    concurrency = 1
    merges_up_to = F


@pytest.fixture(scope="module")
def gpu():
    return shim_device()


@every_suite
@pytest.mark.parametrize("size", [0, 1, 16, 1025, F, F + 1])
def test_kernels_stay_inside_buffers_that_only_just_fit(gpu, name, size):
    sealing = to_seal(name, size)
    stored = ReferenceDevice().run(sealing).data
    opening = replace(sealing, direction="open", pieces=[stored])
    for batch, expected in ((sealing, stored), (opening, noise(size))):
        job, slot = plan_batches([batch]), Slot(gpu.card, 1, 1)
        slot.stage(job)
        assert slot.execute(job)[job.outputs[0]].tobytes() == expected


@pytest.mark.parametrize("sizes", [[0] * 256, [1] * 256, [F + 1] * 255, [64 * F] * 4])
def test_the_buffers_made_at_the_start_hold_a_full_call(sizes):
    job = plan_batches([to_seal("seal", size) for size in sizes])
    assert max(job.source_size, job.target_size) <= buffer_size(sum(sizes), len(sizes))


def test_takes_more_keys_than_it_made_room_for_in_one_launch_sequence(monkeypatch):
    launched, launch = [], ShimStream.launch
    monkeypatch.setattr(ShimStream, "launch", lambda *a: (launched.append(a[1].name), launch(*a)))
    batches = [to_seal("seal", 300 + seed, noise(96, seed)) for seed in range(260)]
    assert OneSmallSlot("shim", ShimCard()).run_many(batches) == ReferenceDevice().run_many(batches)
    assert launched == ["seal_set_up", "gcm_set_up", "seal_stream", "ghash_seal"]


@every_suite
def test_leaves_no_key_on_the_host_or_the_device(name):
    card = WatchedCard()
    OneSmallSlot("shim", card).run(to_seal(name, 100))
    assert not card.holds_keys()


@every_suite
def test_leaves_no_plaintext_on_the_host_or_the_device(name):
    card, sealing = WatchedCard(), to_seal(name, F + 100)
    gpu = OneSmallSlot("shim", card)
    stored = bytes(gpu.run(sealing).data)
    assert not card.holds_data()
    for piece in (stored, stored[:-1] + bytes([stored[-1] ^ 1])):
        [result] = gpu.run_many([replace(sealing, direction="open", pieces=[piece])])
        assert result.data == noise(F + 100) if piece == stored else result.frame == 1
        assert not card.holds_data()


@pytest.mark.parametrize("step", ["upload", "launch", "download", "zero", "wait"])
def test_a_failed_call_wipes_its_keys_and_data_and_leaves_the_slot_usable(step, monkeypatch):
    def fail(*_):
        raise DeviceError("injected")

    card = WatchedCard()
    gpu = OneSmallSlot("shim", card)
    with monkeypatch.context() as patch:
        patch.setattr(ShimStream, step, fail)
        with pytest.raises(DeviceError, match="injected"):
            gpu.run(to_seal("3des", 5000))
    assert all(KEYS[:8] not in pinned.tobytes() for pinned in card.pins)
    assert all(noise(5000)[:16] not in pinned.tobytes() for pinned in card.pins)
    assert card.holds_keys() == (step == "zero")  # Then the next call wipes them.
    other = to_seal("chacha20-poly1305", 77, noise(96, 1))
    assert gpu.run(other) == ReferenceDevice().run(other)
    assert not card.holds_data()


@pytest.mark.parametrize(
    "wrong",
    [
        {"length": 99},
        {"length": 101},
        {"last": False},
        {"direction": "open"},
        {"keys": KEYS[:32]},
        {"suite": SUITES["3des"]},
        {"suite": SUITES["aes-128-cbc"]},
        {"first": 63, "length": F + 1, "pieces": [bytes(F + 1)]},
    ],
)
def test_refuses_an_inconsistent_batch(gpu, wrong):
    right = to_seal("seal", 100)
    with pytest.raises(ValueError, match=r"batch|frame|keys|kernel"):
        gpu.run_many([right, replace(right, **wrong)])


@pytest.mark.parametrize("residue", [0, 4, 5, -1])
def test_poly1305_reduces_fully_next_to_its_modulus(gpu, residue):
    """Random data never comes this close, so solve for one block of associated data that does."""
    prime, key, lengths = 2**130 - 5, KEYS[:32], 2**128 + 16
    for nonce in (number.to_bytes(12) for number in count()):
        r = int.from_bytes(ChaCha20.new(key=key, nonce=nonce).encrypt(bytes(16)), "little")
        inverse = pow(r & 0x0FFFFFFC0FFFFFFC0FFFFFFC0FFFFFFF, -1, prime)
        block = (residue * inverse - lengths) * inverse % prime
        if block >> 128 == 1:
            break
    arguments = (SUITES["chacha20-poly1305"], key, nonce, b"", block.to_bytes(17, "little")[:16])
    assert gpu.bare(*arguments) == ReferenceDevice().bare(*arguments)
