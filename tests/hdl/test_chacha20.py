"""The ChaCha20 core under Icarus."""

import pytest

from tests.hdl.icarus import simulate


def test_chacha20():
    simulate("chacha20", "chacha20")


@pytest.mark.long
def test_a_whole_frame():
    simulate("chacha20", "chacha20", only="rate", env={"LONG": "1"})
