import os
import sys
from importlib.util import find_spec

import pytest

from tests.gpu import fake_cupy

CUPY_LAYER = "offload.devices.gpu.cupy_card"

if find_spec("offload._native") is None and not os.environ.get("CI"):
    collect_ignore_glob = ["test_*.py"]  # The GPU device can't be imported without the extension.


@pytest.fixture
def install_cupy(monkeypatch, tmp_path):
    """Put a fake CuPy in place, with a GPU of each compute capability given."""

    def install(*capabilities):
        monkeypatch.setitem(sys.modules, "cupy", fake_cupy.module(*capabilities))
        return sys.modules["cupy"]

    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path / "kernels"))
    real = sys.modules.pop(CUPY_LAYER, None)
    yield install
    sys.modules.pop(CUPY_LAYER, None)
    if real:
        sys.modules[CUPY_LAYER] = real
