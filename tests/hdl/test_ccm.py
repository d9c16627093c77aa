"""CCM, interleaved in the pipeline and looped as on the boards."""

import pytest

from tests.hdl.icarus import simulate

PIPELINED = {"UNROLLED": 1, "BLOCK_RAM": 0, "FRAMES": 8}
LOOPED = {"UNROLLED": 0, "BLOCK_RAM": 1, "FRAMES": 1}
variants = pytest.mark.parametrize("variant", [PIPELINED, LOOPED], ids=["pipelined", "looped"])


@variants
def test_ccm(variant):
    simulate("aes_ccm", "ccm", KEY_BITS=128, **variant)


@pytest.mark.long
@variants
@pytest.mark.parametrize("bits", [128, 256])
@pytest.mark.timeout(900)
def test_ccm_on_all_vectors_and_long_frames(bits, variant):
    simulate("aes_ccm", "ccm", env={"LONG": "1"}, KEY_BITS=bits, **variant)


@pytest.mark.long
@pytest.mark.parametrize(("unrolled", "frames"), [(1, 1), (0, 2), (1, 16)])
def test_ccm_with_other_numbers_of_frames(unrolled, frames):
    simulate("aes_ccm", "ccm", only="^(?!.*rate)", UNROLLED=unrolled, FRAMES=frames)
