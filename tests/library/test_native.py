"""The extension's own edge: its bytes beside OpenSSL's, and what it must refuse."""

import multiprocessing
import random
import struct
import threading
import zlib
from contextlib import suppress
from itertools import pairwise

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.aead import AESCCM, AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.ciphers.modes import CBC, ECB
from hypothesis import given
from hypothesis import strategies as st

from offload import crc
from tests.library.blobs import seal, unseal
from tests.support import EPOCH, F, native_extension, noise
from tools.des import emit

KEYS = bytes(96)
AEADS = {1: AESGCM, 2: AESGCM, 3: AESCCM, 4: ChaCha20Poly1305}


@pytest.mark.parametrize(
    ("suite", "keys", "first", "last", "pieces"),
    [
        (0, KEYS, 0, True, [b"x"]),
        (9, KEYS, 0, True, [b"x"]),
        (1, KEYS[:95], 0, True, [b"x"]),
        (1, KEYS, 63, True, [bytes(F + 1)]),
        (1, KEYS, 0, False, [bytes(F - 1)]),
        (1, KEYS, 0, False, []),
        (1, KEYS, 0, True, [memoryview(bytes(10))[::2]]),
    ],
    ids=["suite 0", "suite 9", "short keys", "two epochs", "part frame", "nothing", "strided"],
)
def test_seal_refuses_an_inconsistent_batch(suite, keys, first, last, pieces):
    with pytest.raises(ValueError, match=r"\w+ \w+"):
        native_extension().seal(suite, keys, first, last, pieces, True, 2, False)


@given(st.integers(1, 8), st.integers(0, 2**62), st.binary(max_size=200), st.booleans())
def test_open_refuses_arbitrary_bytes(suite, length, stored, small):
    native = native_extension()
    length = max(len(stored) - 32, 0) if small else length
    with pytest.raises((ValueError, native.BadFrame)):
        native.open(suite, KEYS, 0, True, length, stored, True, 2, False)


@given(st.binary(max_size=300), st.integers(0, 200_000))
def test_crcs_join_as_zlib_runs_on(left, size):
    right = noise(size)
    for join in (crc.join, crc.portable_join):
        assert join(zlib.crc32(left), zlib.crc32(right), size) == zlib.crc32(left + right)


def round_trip():
    assert unseal(seal(noise(3 * EPOCH), "3des")) == noise(3 * EPOCH)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_library_works_after_a_fork():
    native_extension()
    round_trip()
    child = multiprocessing.get_context("fork").Process(target=round_trip, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def frames_from_openssl(suite, keys, plaintext):
    """A whole blob's frames, by the format's specification."""
    size = 16 if suite in (2, 3, 5) else 32
    key, mac_key, iv_key = keys[:size], keys[32:64], keys[64 : 64 + size]
    stored = bytearray()
    for number, start in enumerate(range(0, len(plaintext), F)):
        data, nonce = plaintext[start : start + F], number.to_bytes(12)
        header = struct.pack(">IIQ", len(data), start + F >= len(plaintext), number)
        if suite in AEADS:
            stored += header + AEADS[suite](key).encrypt(nonce, data, header)
        else:
            iv = Cipher(AES(iv_key), ECB()).encryptor().update(nonce + bytes(4))
            body = Cipher(AES(key), CBC(iv)).encryptor().update(data + bytes(-len(data) % 16))
            stored += header + body + AESGCM(mac_key).encrypt(nonce, b"", header + body)
    return bytes(stored)


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("frames", [*range(1, 10), 16, 17])
@pytest.mark.parametrize("suite", range(1, 7))
def test_frames_are_openssls_in_any_number_of_lanes(suite, frames, portable):
    native, keys, rng = native_extension(), noise(96), random.Random(frames)
    for missing, threads in [(0, 1), (1, 1), (16, 2), (F - 1, 1), (rng.randrange(F), 3)]:
        plaintext = noise(frames * F - missing)
        cuts = [0, *sorted(rng.choices(range(len(plaintext)), k=frames)), None]
        pieces = [plaintext[start:stop] for start, stop in pairwise(cuts)]
        stored, checksum = frames_from_openssl(suite, keys, plaintext), zlib.crc32(plaintext)
        where, how = (suite, keys, 0, True), (True, threads, portable)
        assert native.seal(*where, pieces, *how) == (stored, checksum)
        assert native.open(*where, len(plaintext), stored, *how) == (plaintext, checksum)


@pytest.mark.parametrize("size", [0, 1, 14, 15, 0xFEFF, 0xFF00, 0x10000])
def test_ccm_encodes_each_length_of_associated_data(size):
    key, nonce, data, aad = noise(16), noise(12), noise(33), noise(size)
    ours = native_extension().bare(3, key, nonce, data, aad, 1, False)
    assert ours == AESCCM(key).encrypt(nonce, data, aad)


@pytest.mark.parametrize("suite", [1, 3, 4, 6])
def test_bare_frames_are_separate_messages(suite):
    native, key, data = native_extension(), noise(16 if suite == 3 else 32), noise(9 * F + 32)
    frames = native.bare_frames(suite, key, 5, data, 1)
    for number, start in enumerate(range(0, len(data), F), 5):
        nonce, part = number.to_bytes(16 if suite == 6 else 12), data[start : start + F]
        alone = native.bare(suite, key, nonce, part, b"", 1, False)
        assert frames[start : start + F] == alone[: len(part)]


@pytest.mark.parametrize("suite", range(1, 9))
def test_frames_that_change_while_they_are_opened_give_no_wrong_byte(suite):
    native, plaintext, where = native_extension(), noise(8 * F), (suite, KEYS, 0, True)
    stored = bytearray(native.seal(*where, [plaintext], False, 1, False)[0])
    view, done = memoryview(stored).toreadonly(), threading.Event()

    def flip():
        while not done.is_set():
            stored[3 * F] ^= 1

    flipper = threading.Thread(target=flip)
    flipper.start()
    try:
        for _ in range(30):
            with suppress(native.BadFrame):
                assert native.open(*where, 8 * F, view, False, 1, False) == (plaintext, 0)
    finally:
        done.set()
        flipper.join()


def test_the_ternary_circuits_are_what_the_tool_emits(tmp_path, monkeypatch):
    kept = emit.TERNARY_SOURCE
    monkeypatch.setattr(emit, "TERNARY_SOURCE", tmp_path / "emitted")
    emit.emit_ternary()
    assert emit.TERNARY_SOURCE.read_text() == kept.read_text()
