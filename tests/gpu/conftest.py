import sys

import pytest

from tests.gpu import fake_cupy

CUPY_LAYER = "offload.devices.gpu.cupy_card"


@pytest.fixture
def install_cupy(monkeypatch):
    """Put a fake CuPy in place, with a GPU of each compute capability given."""

    def install(*capabilities):
        monkeypatch.setitem(sys.modules, "cupy", fake_cupy.module(*capabilities))
        return sys.modules["cupy"]

    real = sys.modules.pop(CUPY_LAYER, None)
    yield install
    sys.modules.pop(CUPY_LAYER, None)
    if real:
        sys.modules[CUPY_LAYER] = real
