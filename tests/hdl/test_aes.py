import pytest

from tests.hdl.icarus import simulate


@pytest.mark.parametrize(
    ("u", "b", "d", "r"), [(1, 128, 0, 0), (1, 256, 1, 1), (0, 256, 0, 1), (0, 128, 1, 1)]
)
def test_core(u, b, d, r):
    simulate("aes_core", "aes", KEY_BITS=b, DECRYPT=d, UNROLLED=u, BLOCK_RAM=r, USER_BITS=3)
