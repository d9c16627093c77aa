"""What the GPU device must do beyond the contract that tests/library holds every device to."""

import weakref
from dataclasses import replace
from itertools import count

import pytest
from Crypto.Cipher import ChaCha20

from offload.devices.contract import Batch
from offload.devices.gpu import device as gpu_device
from offload.devices.gpu.device import GpuDevice
from offload.devices.gpu.kernels import RECIPES, TWIN_RECIPES
from offload.devices.gpu.layout import plan_batches
from offload.devices.gpu.slot import Slot
from offload.devices.gpu.twin_slot import DIGESTS_SIZE, Request, TwinSlot
from offload.devices.reference import ReferenceDevice
from offload.errors import DeviceError
from offload.format import frame_count
from offload.relief import digests_of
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
        return any(KEYS[at : at + 8] in everything for at in range(0, 64, 8))

    def holds_data(self):
        """Anything but zeros, and what fresh memory is filled with."""
        on_device = (self.read(memory.ptr, memory.size) for memory in self.memories)
        return bool(b"".join([*on_device, *self.pins]).strip(b"\0\xa5\x5a"))


@pytest.fixture(scope="module")
def gpu():
    return shim_device()


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("size", [0, 1, 16, 1025, F, F + 1])
def test_kernels_stay_inside_buffers_that_only_just_fit(gpu, name, size):
    sealing = to_seal(name, size)
    stored = ReferenceDevice().run(sealing).data
    opening = replace(sealing, direction="open", pieces=[stored])
    for batch, expected in ((sealing, stored), (opening, noise(size))):
        job, slot = plan_batches([batch]), Slot(gpu.card)
        slot.stage(job)
        assert slot.execute(job)[job.outputs[0]].tobytes() == expected


@pytest.mark.parametrize("name", TWIN_RECIPES)
@pytest.mark.parametrize("size", [0, 1, 16, 1025, F, F + 1])
def test_both_keystreams_are_right_and_stay_inside_buffers_that_only_just_fit(gpu, name, size):
    suite, cpu, first = SUITES[name], ReferenceDevice(), 2**32 - 1
    counter = 2**32 - (1000 if name == "3des" else 17)
    key, result = KEYS[: suite.key_size], gpu.card.pin(DIGESTS_SIZE + size)
    request = Request(suite, key, counter, size, first, KEYS[64:])
    TwinSlot(gpu.card, frame_count(size)).make(request, result)
    expected = cpu.bare(suite, key, counter.to_bytes(suite.nonce_size), bytes(size))
    assert result[DIGESTS_SIZE:].tobytes() == expected
    assert result.tobytes().startswith(digests_of(cpu, KEYS[64:], first, expected))


def test_memory_is_taken_for_work_and_given_back_after_a_quiet_spell(monkeypatch):
    card = WatchedCard()
    gpu = GpuDevice("shim", card)
    assert card.memories == card.pins == []
    for name in ("seal", "aes-128-gcm"):
        gpu.run(to_seal(name, 100))
    held = [weakref.ref(each) for each in (*card.memories, *card.pins)]
    card.memories, card.pins = [], []
    gpu.poll()
    assert any(each() is not None for each in held)
    monkeypatch.setattr(gpu_device, "IDLE_SECONDS", 0)
    gpu.poll()
    assert all(each() is None for each in held)


def test_takes_more_keys_than_it_made_room_for_in_one_launch_sequence(monkeypatch):
    launched, launch = [], ShimStream.launch
    monkeypatch.setattr(ShimStream, "launch", lambda *a: (launched.append(a[1].name), launch(*a)))
    batches = [to_seal("aes-128-gcm", 300 + seed, noise(96, seed)) for seed in range(20)]
    assert GpuDevice("shim", ShimCard()).run_many(batches) == ReferenceDevice().run_many(batches)
    assert launched == ["gcm_set_up", "aes128_ctr", "ghash_seal"]


@every_suite
def test_leaves_no_key_data_or_verdict_on_the_host_or_the_device(name):
    card, sealing = WatchedCard(), to_seal(name, F + 100)
    gpu = GpuDevice("shim", card)
    stored = bytes(gpu.run(sealing).data)
    assert not card.holds_data()
    for piece in (stored, stored[:-1] + bytes([stored[-1] ^ 1])):
        [result] = gpu.run_many([replace(sealing, direction="open", pieces=[piece])])
        assert result.data == noise(F + 100) if piece == stored else result.frame == 1
        assert not card.holds_data()


@pytest.mark.parametrize("step", ["upload", "launch", "download", "zero", "wait"])
@pytest.mark.parametrize("name", ["3des", "chacha20-poly1305"])
def test_a_failed_call_wipes_its_keys_and_data_and_leaves_the_slot_usable(name, step, monkeypatch):
    def fail(*_):
        raise DeviceError("injected")

    card = WatchedCard()
    gpu = GpuDevice("shim", card)
    with monkeypatch.context() as patch:
        patch.setattr(ShimStream, step, fail)
        with pytest.raises(DeviceError, match="injected"):
            gpu.run(to_seal(name, 5000))
    assert all(KEYS[:8] not in pinned.tobytes() for pinned in card.pins)
    assert all(noise(5000)[:16] not in pinned.tobytes() for pinned in card.pins)
    assert card.holds_keys() == (step == "zero")  # Then the next call wipes them.
    other = to_seal(name, 77, noise(96, 1))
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
