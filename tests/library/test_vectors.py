"""Published vectors, on every device."""

import hashlib
from functools import reduce
from operator import xor

import pytest

from offload.suites import SUITES
from tests.vectors import records, unhex

pytestmark = pytest.mark.sampled


@pytest.fixture
def check_all(request, device):
    """The simulated board takes a sample, unless the long tests are wanted too."""
    sampled = device.simulated and "not long" in request.config.option.markexpr

    def check(cipher, cases, at_least):
        assert len(cases) >= at_least
        for key, nonce, data, aad, expected in cases[:: 1 + len(cases) // 16 if sampled else 1]:
            assert device.bare(SUITES[cipher], key, nonce, data, aad) == expected, key.hex()

    return check


@pytest.mark.suites("aes-128-gcm", "aes-256-gcm")
def test_nist_gcm(check_all, suite):
    bits = 8 * suite.key_size
    cases = [
        (*unhex(record, "key", "iv", "pt", "aad"), b"".join(unhex(record, "ct", "tag")))
        for record in records(f"AES/GCM/gcmEncryptExtIV{bits}.rsp", "Tag")
        if (len(record["iv"]), len(record["tag"])) == (24, 32)
    ]
    check_all(suite.name, cases, 375)


@pytest.mark.suites("aes-128-ccm")
def test_nist_ccm(check_all, suite):
    cases = [
        unhex(record, "key", "nonce", "payload", "adata", "ct")
        for record in records("AES/CCM/VNT128.rsp", "CT")
        if len(record["nonce"]) == 24
    ]
    check_all(suite.name, cases, 10)


@pytest.mark.suites("aes-128-cbc", "aes-256-cbc")
def test_nist_cbc(check_all, suite):
    bits = 8 * suite.key_size
    cases = [
        (*unhex(record, "key", "iv", "plaintext"), b"", *unhex(record, "ciphertext"))
        for kind in ("GFSbox", "KeySbox", "VarKey", "VarTxt", "MMT")
        for record in records(f"AES/CBC/CBC{kind}{bits}.rsp", "CIPHERTEXT")
    ]
    check_all(suite.name, cases, 290)


def test_rfc_8439(check_all):
    record = records("ChaCha20Poly1305/openssl.txt", "Ciphertext")[0]  # The RFC's appendix A.5.
    expected = b"".join(unhex(record, "ciphertext", "tag"))
    case = (*unhex(record, "key", "iv", "plaintext", "aad"), expected)
    check_all("chacha20-poly1305", [case], 1)


@pytest.mark.parametrize("copies", [1, 3], ids=["des", "3des"])
def test_nist_des_known_answers(check_all, copies):
    """CTR over zeros, from the plaintext as its counter, gives the block cipher's output."""
    cases = [
        (key * copies, plaintext, bytes(8), b"", ciphertext)
        for kind in ("invperm", "permop", "subtab", "varkey", "vartext")
        for record in records(f"3DES/ECB/TECB{kind}.rsp", "CIPHERTEXT")
        for key, plaintext, ciphertext in [unhex(record, "keys", "plaintext", "ciphertext")]
    ]
    check_all("3des", cases, 235)


def test_nist_3des_with_three_keys(check_all):
    cases = [
        (b"".join(keys), plaintext[at : at + 8], bytes(8), b"", ciphertext[at : at + 8])
        for record in records("3DES/ECB/TECBMMT3.rsp", "CIPHERTEXT")
        for *keys, plaintext, ciphertext in [
            unhex(record, "key1", "key2", "key3", "plaintext", "ciphertext")
        ]
        for at in range(0, len(plaintext), 8)
    ]
    check_all("3des", cases, 55)


def test_seal_published_vector(device):
    key = bytes.fromhex("67452301efcdab8998badcfe10325476c3d2e1f0")
    stream = device.bare(SUITES["seal"], key, bytes.fromhex("013577af"), bytes(4096))
    # From the fifth word on, SEAL 3.0 differs from 2.0.
    assert stream[:32].hex() == "37a005959b84c49ca4be1e050673530f5fb097fdf6a13fbd6c2cdecd81fdee7c"
    words = (int.from_bytes(stream[at : at + 4]) for at in range(0, 4096, 4))
    assert reduce(xor, words) == 0x3E0FE99F


@pytest.mark.parametrize(
    ("key", "index", "size", "digest"),
    [
        (
            bytes(range(20)),
            0,
            65536,
            "dfbc45b5f6db933e2b0a2ccf542a7d0e9955703b116c0324f7fc875e4fa61cce",
        ),
        (
            bytes(20),
            0xFFFFFFFF,
            4096,
            "73c1ab9fba467fdcd6229b419b6cd6a91c5bc41c7e62dda6b7808240d4311998",
        ),
    ],
    ids=["sixteen indexes", "the last index"],
)
def test_seal_streams_equal_cryptopp(device, key, index, size, digest):
    stream = device.bare(SUITES["seal"], key, index.to_bytes(4), bytes(size))
    assert hashlib.sha256(stream).hexdigest() == digest


def test_seal_refuses_to_wrap_its_index(device):
    with pytest.raises(ValueError, match="index"):
        device.bare(SUITES["seal"], bytes(20), b"\xff" * 4, bytes(4097))
