"""What stands between the cores and the pins."""

import pytest

from offload.devices.fpga.builds import BUILDS, suite_mask
from tests.hdl.icarus import simulate


def test_link():
    simulate("link", "link", SUITES=0x81, CLOCK_KHZ=12345)


@pytest.mark.parametrize("unrolled", [0, 1])
def test_self_test(unrolled):
    simulate("self_test", "self_test", UNROLLED=unrolled)


def test_the_pins_at_the_real_rate_and_at_a_wrong_one():
    simulate("strongroom", "board", only="line|wrong_rate", SUITES=1)


@pytest.mark.parametrize("build", ["default", pytest.param("all", marks=pytest.mark.long)])
def test_a_wipe_leaves_no_trace_of_keys_or_data(build):
    mask = suite_mask(BUILDS[build])
    simulate("strongroom", "board", only="wipe", SUITES=mask, CLOCK_HZ=4_000_000, BAUD=2_000_000)
