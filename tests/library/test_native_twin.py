"""The host's half of the twin keystream, against `seal`, `open` and OpenSSL's GCM."""

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.support import F, native_extension, noise

KEYS, DIGEST_KEY = noise(96), bytes(range(32))
TRIPLE_DES, SEAL = 7, 8
STRIDE = F + 32

each_suite = pytest.mark.parametrize("suite", [TRIPLE_DES, SEAL], ids=["3des", "seal"])


def keystream_of(suite, first, length):
    stored, _ = native_extension().seal(suite, KEYS, first, True, [bytes(length)], False, 1, True)
    return bytearray().join(
        stored[at : at + STRIDE][16:-16] for at in range(0, len(stored), STRIDE)
    )


def digests_of(keystream, first):
    """GCM encrypts by XOR, so encrypting twice gives the tag with the input as the ciphertext."""
    gcm, digests = AESGCM(DIGEST_KEY), b""
    for number, at in enumerate(range(0, len(keystream) or 1, F), first):
        nonce = number.to_bytes(12)
        once = gcm.encrypt(nonce, bytes(keystream[at : at + F]), None)[:-16]
        digests += gcm.encrypt(nonce, once, None)[-16:]
    return digests


def twin(suite, first, length):
    keystream = keystream_of(suite, first, length)
    return keystream, DIGEST_KEY, digests_of(keystream, first)


@each_suite
@pytest.mark.parametrize("whole_frames", [False, True])
@pytest.mark.parametrize(
    "length", [0, 1, 15, 16, 17, 255, 256, 257, 4095, 4097, F - 1, F, F + 1, 24 * F + 4100]
)
def test_it_gives_what_the_cipher_gives_and_wipes_the_keystream(suite, length, whole_frames):
    native, plaintext, first = native_extension(), noise(length), 70 if length else 0
    where = (suite, KEYS, first, True)
    pieces = [plaintext[at : at + 5003] for at in range(0, length, 5003)]
    size = max(-(-length // F), 1) * F if whole_frames else length
    for checksum, threads in [(True, 1), (False, 4)]:
        stored, crc = native.seal(*where, [plaintext], checksum, 1, False)
        sealing, opening = twin(suite, first, size), twin(suite, first, size)
        assert native.seal_with(*where, pieces, checksum, threads, *sealing) == (stored, crc)
        opened = native.open_with(*where, length, stored, checksum, threads, *opening)
        assert opened == (plaintext, crc)
        assert sealing[0] == opening[0] == bytes(size)


@each_suite
@pytest.mark.parametrize("at", [0, F - 1, F, 2 * F + 99, 2 * F + 100, 3 * F - 1])
def test_one_wrong_bit_of_keystream_is_refused_even_past_the_data(suite, at):
    native, length, where = native_extension(), 2 * F + 100, (suite, KEYS, 5, True)
    stored, _ = native.seal(*where, [noise(length)], True, 1, False)
    for call, data in [
        (native.seal_with, ([noise(length)],)),
        (native.open_with, (length, stored)),
        (native.open_with, (length, bytes(len(stored)))),
    ]:
        keystream, *digests = twin(suite, 5, 3 * F)
        keystream[at] ^= 4
        with pytest.raises(native.WrongKeystream) as refusal:
            call(*where, *data, True, 2, keystream, *digests)
        assert refusal.value.args == (5 + at // F,)
        assert keystream == bytes(3 * F)


@each_suite
@pytest.mark.parametrize("at", [3, 7, 15, 16, F + 15, F + 16, F + 31])
def test_a_damaged_frame_is_named(suite, at):
    native, where = native_extension(), (suite, KEYS, 5, False)
    stored = bytearray(native.seal(*where, [noise(3 * F)], True, 1, False)[0])
    stored[STRIDE + at] ^= 1
    keystream, *digests = twin(suite, 5, 3 * F)
    with pytest.raises(native.BadFrame) as refusal:
        native.open_with(*where, 3 * F, stored, True, 2, keystream, *digests)
    assert refusal.value.args == (6,)
    assert keystream == bytes(3 * F)


@pytest.mark.parametrize(
    ("suite", "keystream", "digest_key", "digests", "message"),
    [
        (1, bytearray(F + 9), DIGEST_KEY, bytes(32), "only 3-DES and SEAL"),
        (SEAL, bytearray(F + 8), DIGEST_KEY, bytes(32), "the batch's frames"),
        (SEAL, bytearray(2 * F + 1), DIGEST_KEY, bytes(32), "the batch's frames"),
        (SEAL, bytes(F + 9), DIGEST_KEY, bytes(32), "not writable"),
        (SEAL, bytearray(F + 9), bytes(16), bytes(32), "digest key"),
        (SEAL, bytearray(F + 9), DIGEST_KEY, bytes(33), "one digest"),
    ],
    ids=["GCM", "short", "long", "read-only", "short key", "stray byte"],
)
def test_inconsistent_arguments_are_refused(suite, keystream, digest_key, digests, message):
    batch = (suite, KEYS, 0, True, [bytes(F + 9)], True, 1)
    with pytest.raises(ValueError, match=message):
        native_extension().seal_with(*batch, keystream, digest_key, digests)


def test_the_keystream_may_not_overlap_the_data():
    memory = memoryview(bytearray(199))
    batch = (SEAL, KEYS, 0, True, [memory[:100]], True, 1)
    with pytest.raises(ValueError, match="overlap"):
        native_extension().seal_with(*batch, memory[99:], DIGEST_KEY, bytes(16))


@each_suite
@pytest.mark.parametrize("length", [9, 4097, F])
def test_a_frames_keystream_is_recomputed(suite, length):
    matches, keystream = native_extension().keystream_matches, keystream_of(suite, 70, length)
    assert matches(suite, KEYS, 70, keystream)
    assert not matches(suite, KEYS, 71, keystream)
    assert not matches(suite, bytes(96), 70, keystream)
    keystream[-1] ^= 1
    assert not matches(suite, KEYS, 70, keystream)


@pytest.mark.parametrize(("suite", "length"), [(1, 16), (SEAL, F + 1)])
def test_only_one_frame_of_a_stream_cipher_is_recomputed(suite, length):
    with pytest.raises(ValueError, match="keystream"):
        native_extension().keystream_matches(suite, KEYS, 0, bytes(length))
