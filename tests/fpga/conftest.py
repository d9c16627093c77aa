import pytest

from tests.fpga.boards import Cable, VirtualBoard


@pytest.fixture(scope="package")
def virtual():
    """One board of the default build. A session with it leaves nothing behind."""
    with VirtualBoard() as board:
        yield board


@pytest.fixture
def cable(virtual, tmp_path):
    cable = Cable(virtual, tmp_path / "ttyUSB1")
    yield cable
    cable.unplug()
