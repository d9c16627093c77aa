"""The AES block cipher, bare and behind AXI4-Lite."""

import itertools

import pytest

from tests.hdl.icarus import simulate


@pytest.mark.parametrize(
    ("bits", "decrypt", "unrolled", "block_ram"),
    [(128, 0, 1, 0), (256, 1, 1, 1), (256, 0, 0, 1), (128, 1, 0, 0)],
)
def test_core(bits, decrypt, unrolled, block_ram):
    variant = {"KEY_BITS": bits, "DECRYPT": decrypt, "UNROLLED": unrolled, "BLOCK_RAM": block_ram}
    simulate("aes_core", "aes", USER_BITS=3, **variant)


@pytest.mark.long
@pytest.mark.parametrize(
    ("bits", "decrypt", "unrolled"), list(itertools.product((128, 256), (0, 1), (0, 1)))
)
def test_core_on_all_vectors(bits, decrypt, unrolled):
    variant = {"KEY_BITS": bits, "DECRYPT": decrypt, "UNROLLED": unrolled}
    simulate("aes_core", "aes", env={"LONG": "1"}, BLOCK_RAM=1 - unrolled, **variant)


@pytest.mark.parametrize(
    ("bits", "decrypt"),
    [
        (128, 1),
        (256, 0),
        pytest.param(128, 0, marks=pytest.mark.long),
        pytest.param(256, 1, marks=pytest.mark.long),
    ],
)
def test_axi(bits, decrypt):
    simulate("aes_axi", "aes_axi", KEY_BITS=bits, DECRYPT=decrypt)
