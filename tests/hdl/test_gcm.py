"""AES-GCM and GMAC, simulated."""

import pytest

from tests.hdl.icarus import simulate

KEY_BITS = pytest.mark.parametrize("key_bits", [128, 256])
UNROLLED = pytest.mark.parametrize("unrolled", [0, 1], ids=["folded", "unrolled"])


@pytest.mark.parametrize(
    ("key_bits", "unrolled"),
    [
        pytest.param(256, 0, id="folded-256"),
        pytest.param(128, 1, id="unrolled-128"),
        pytest.param(128, 0, id="folded-128", marks=pytest.mark.long),
        pytest.param(256, 1, id="unrolled-256", marks=pytest.mark.long),
    ],
)
def test_gcm(key_bits, unrolled):
    simulate("aes_gcm", "gcm", KEY_BITS=key_bits, UNROLLED=unrolled, BLOCK_RAM=int(key_bits == 256))


@pytest.mark.long
@pytest.mark.timeout(1800)
@KEY_BITS
@UNROLLED
def test_gcm_at_length(key_bits, unrolled):
    block_ram = int(key_bits == 128)
    parameters = {"KEY_BITS": key_bits, "UNROLLED": unrolled, "BLOCK_RAM": block_ram}
    simulate("aes_gcm", "gcm", only=r"\.(?!rate)\w+$", env={"LONG": "1"}, **parameters)


@pytest.mark.long
@pytest.mark.timeout(1800)
@KEY_BITS
def test_gcm_rate_over_whole_frames(key_bits):
    simulate("aes_gcm", "gcm", only="rate$", env={"LONG": "1"}, KEY_BITS=key_bits, UNROLLED=1)
