from functools import cache

import pytest

from offload import Scheduler
from offload.devices.contract import Absent
from offload.devices.fpga.builds import BUILDS
from offload.devices.gpu import find_gpus
from offload.devices.gpu.kernels import RECIPES, TWIN_RECIPES
from offload.devices.reference import ReferenceDevice
from offload.suites import SUITES
from tests.fpga.boards import board_device
from tests.gpu import shim_device
from tests.support import native_extension


def cpu_device(**options):
    native_extension()
    from offload.devices.cpu import CpuDevice

    return CpuDevice(**options)


@cache
def first_gpu():
    return find_gpus()[0]


def gpu_device():
    if isinstance(found := first_gpu(), Absent):
        pytest.skip(f"No GPU: {found.reason}")
    found.connect()
    return found


DEVICES = {
    "reference": ReferenceDevice,
    "cpu": lambda: cpu_device(threads=3),
    "cpu-one-thread": lambda: cpu_device(threads=1),
    "cpu-portable": lambda: cpu_device(threads=3, portable=True),
    "gpu-shim": shim_device,
    "gpu": gpu_device,
    "fpga": lambda: board_device("all"),
}
SOME_SUITES_ONLY = dict.fromkeys(("gpu-shim", "gpu"), (*RECIPES, *TWIN_RECIPES))


def pytest_generate_tests(metafunc):
    """Pair each device with the suites that it has: all of them, or those of a `suites` mark."""
    if "device" not in metafunc.fixturenames:
        return
    mark = metafunc.definition.get_closest_marker("suites")
    bulky = metafunc.definition.get_closest_marker("bulky")
    marks = {"fpga": [pytest.mark.hdl, pytest.mark.long] if bulky else [pytest.mark.hdl]}

    def choose(device, name):
        """A smaller build simulates faster, which pays for compiling it if the test is long."""
        if device == "fpga" and bulky:
            return next(build for build in BUILDS if name in BUILDS[build])
        return device

    pairs = [
        pytest.param(
            choose(device, name), SUITES[name], id=f"{device}-{name}", marks=marks.get(device, ())
        )
        for device in DEVICES
        for name in SOME_SUITES_ONLY.get(device, SUITES)
        if not mark or name in mark.args
    ]
    if "suite" in metafunc.fixturenames:
        metafunc.parametrize(("device", "suite"), pairs, indirect=["device"])
    else:
        each = [pytest.param(device, marks=marks.get(device, ())) for device in DEVICES]
        metafunc.parametrize("device", each, indirect=True)


@cache
def device_named(name):
    return board_device(name) if name in BUILDS else DEVICES[name]()


@pytest.fixture
def device(request):
    """Every device, on every path that it can take. A new device needs only a line above."""
    return device_named(request.param)


@pytest.fixture(scope="session", params=["reference", "cpu"])
def scheduler(request):
    with Scheduler([DEVICES[request.param]()]) as scheduler:
        yield scheduler
