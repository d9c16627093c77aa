"""The generator of pairs, and the bare batches that it sends through the scheduler."""

import hashlib
import io

import numpy as np
import pytest
from Crypto.Cipher import AES, DES, DES3, ChaCha20

from offload import DeviceError, DeviceUnavailableError, pairs
from offload.devices import reference_seal
from offload.devices.contract import Batch
from offload.devices.reference import ReferenceDevice
from offload.suites import SUITES
from tests.library.fakes import Scripted, scheduler_with, status
from tests.support import EPOCH, F, noise


def make(scheduler, cipher, size, key=None, kind=None, seed=7):
    suite = SUITES[cipher]
    recipe = pairs.Recipe(suite, key or noise(suite.key_size), seed, 1)
    recipe = pairs.Recipe(suite, recipe.key, seed, size // recipe.block_size)
    made = pairs.write(file := io.BytesIO(), recipe, scheduler, kind)
    file.seek(0)
    array = np.load(file)
    assert file.read() == b""
    return array, made


def as_documented(cipher, key, plaintext):
    if cipher == "seal":
        keystream = np.frombuffer(reference_seal.keystream(key, 0, len(plaintext)), np.uint8)
        return (keystream ^ np.frombuffer(plaintext, np.uint8)).tobytes()
    if cipher == "3des":
        module = DES if len(key) == 8 else DES3
        return module.new(key, module.MODE_CTR, nonce=b"").encrypt(plaintext)

    def message(number):
        if cipher == "chacha20-poly1305":
            stream = ChaCha20.new(key=key, nonce=number.to_bytes(12))
            stream.seek(64)
            return stream
        if cipher.endswith("cbc"):
            return AES.new(key, AES.MODE_CBC, iv=number.to_bytes(16))
        mode = AES.MODE_GCM if cipher.endswith("gcm") else AES.MODE_CCM
        return AES.new(key, mode, nonce=number.to_bytes(12))

    frames = range(0, len(plaintext), F)
    return b"".join(message(at // F).encrypt(plaintext[at : at + F]) for at in frames)


@pytest.fixture(scope="module")
def cpu():
    with scheduler_with() as scheduler:
        yield scheduler


@pytest.mark.parametrize(
    ("cipher", "key_size"), [*((s.name, s.key_size) for s in SUITES.values()), ("3des", 8)]
)
def test_every_pair_is_what_the_docs_say(cpu, cipher, key_size):
    size, key = EPOCH + F + 192, noise(key_size)
    array, made = make(cpu, cipher, size, key)
    block = {"3des": 8, "chacha20-poly1305": 64}.get(cipher, 16)
    assert (array.shape, array.dtype) == ((size // block, 2, block), np.uint8)
    assert array[:, 1].tobytes() == as_documented(cipher, key, array[:, 0].tobytes())
    assert made.bytes_by_kind == {"cpu": size}
    assert made.checked >= (F + 192) // block


def test_the_seed_alone_decides_the_plaintext(cpu):
    few, many = (make(cpu, "aes-128-gcm", size)[0] for size in (16, 20 * F))
    source = AES.new(hashlib.sha256(b"plaintext 7").digest()[:16], AES.MODE_CTR, nonce=b"")
    assert many[:, 0].tobytes() == source.encrypt(bytes(20 * F))
    assert pairs.key_from(7, SUITES["seal"]) == hashlib.sha256(b"key 7").digest()[:20]
    assert few.tobytes() == many[:1].tobytes()
    assert make(cpu, "aes-128-gcm", 16, seed=8)[0].tobytes() != few.tobytes()


def test_every_device_gives_the_same_bare_batch(device, suite):
    size = 192 if device.slow else 2 * F + 192
    batch = Batch("seal", suite, noise(suite.key_size), 70, size, True, [noise(size)], bare=True)
    assert bytes(device.run_bare(batch).data) == bytes(ReferenceDevice().run_bare(batch).data)


class Turncoat(Scripted):
    spoils = False

    def bare(self, *arguments):
        data = super().bare(*arguments)
        return bytes(len(data)) if self.spoils else data


def test_an_accelerator_does_the_work_until_it_is_caught_out():
    gpu = Turncoat("gpu0", "gpu")
    with scheduler_with(gpu) as scheduler:
        right, made = make(scheduler, "aes-256-gcm", 40 * F, kind="gpu")
        assert made.bytes_by_kind == {"gpu": 40 * F}
        gpu.spoils = True
        again, made = make(scheduler, "aes-256-gcm", 40 * F, kind="gpu")
        assert (made.bytes_by_kind, again.tobytes()) == ({"cpu": 40 * F}, right.tobytes())
        assert status(scheduler, "gpu0").state == "retired"
        with pytest.raises(DeviceUnavailableError):
            make(scheduler, "aes-256-gcm", F, kind="gpu")


def test_the_sample_catches_a_wrong_cpu():
    cpu = Turncoat("cpu")
    with scheduler_with(cpu=cpu) as scheduler:
        cpu.spoils = True
        with pytest.raises(DeviceError, match="not pycryptodome's"):
            make(scheduler, "aes-256-gcm", F)

        recipe = pairs.Recipe(SUITES["aes-256-gcm"], noise(32), 0, 100 * F // 16)
        with pytest.raises(DeviceError):
            pairs.write(pipe := io.BytesIO(), recipe, scheduler)
        assert pipe.tell() < 1024  # The header, and none of the batches after the bad one.
