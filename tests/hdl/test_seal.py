"""The SEAL core under Icarus."""

import pytest

from tests.hdl.icarus import simulate


def test_one_engine():
    simulate("seal", "seal", only="published|new_key|resets|rate", ENGINES=1)


def test_three_engines():
    simulate("seal", "seal", only="seams|wipe", ENGINES=3)


@pytest.mark.long
def test_sixty_four_engines():
    simulate("seal", "seal", only="rate", ENGINES=64)


@pytest.mark.long
@pytest.mark.parametrize("engines", [1, 4])
def test_everything_and_a_whole_frame(engines):
    simulate("seal", "seal", env={"LONG": "1"}, ENGINES=engines)


@pytest.mark.long
def test_sixty_four_engines_across_indexes():
    simulate("seal", "seal", only="rate", env={"LONG": "1"}, ENGINES=64)
