"""CBC, interleaved in the pipeline and looped as on the boards."""

import pytest

from tests.hdl.icarus import simulate

PIPELINED = {"UNROLLED": 1, "BLOCK_RAM": 0, "FRAMES": 8}
LOOPED = {"UNROLLED": 0, "BLOCK_RAM": 1, "FRAMES": 1}
directions = pytest.mark.parametrize("decrypt", [0, 1], ids=["encrypt", "decrypt"])


@directions
@pytest.mark.parametrize(
    ("bits", "variant"), [(128, PIPELINED), (256, LOOPED)], ids=["pipelined", "looped"]
)
def test_cbc(bits, variant, decrypt):
    simulate("aes_cbc", "cbc", KEY_BITS=bits, DECRYPT=decrypt, **variant)


@pytest.mark.long
@directions
@pytest.mark.parametrize("bits", [128, 256])
@pytest.mark.parametrize("variant", [PIPELINED, LOOPED], ids=["pipelined", "looped"])
@pytest.mark.timeout(900)
def test_cbc_on_all_vectors_and_long_frames(bits, variant, decrypt):
    simulate("aes_cbc", "cbc", env={"LONG": "1"}, KEY_BITS=bits, DECRYPT=decrypt, **variant)


@pytest.mark.long
@directions
@pytest.mark.parametrize(("unrolled", "frames"), [(1, 1), (0, 2), (1, 16)])
def test_cbc_with_other_numbers_of_frames(unrolled, frames, decrypt):
    simulate(
        "aes_cbc", "cbc", only="^(?!.*rate)", DECRYPT=decrypt, UNROLLED=unrolled, FRAMES=frames
    )
