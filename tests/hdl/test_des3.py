"""The 3-DES core under Icarus."""

import pytest

from tests.hdl.icarus import simulate

variants = pytest.mark.parametrize("unrolled", [0, 1], ids=["folded", "pipelined"])


@variants
def test_des3(unrolled):
    simulate("des3_ctr", "des3", UNROLLED=unrolled)


@pytest.mark.long
@variants
def test_every_vector_and_a_whole_frame(unrolled):
    simulate("des3_ctr", "des3", only="published|rate", env={"LONG": "1"}, UNROLLED=unrolled)
