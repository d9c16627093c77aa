import pytest

from offload import Scheduler
from offload.devices.reference import ReferenceDevice
from tests.support import native_extension


def cpu_device(**options):
    native_extension()
    from offload.devices.cpu import CpuDevice

    return CpuDevice(**options)


DEVICES = {
    "reference": ReferenceDevice,
    "cpu": lambda: cpu_device(threads=3),
    "cpu-one-thread": lambda: cpu_device(threads=1),
    "cpu-portable": lambda: cpu_device(threads=3, portable=True),
}


@pytest.fixture(scope="session", params=DEVICES)
def device(request):
    """Every device, on every path that it can take. A new device needs only a line above."""
    return DEVICES[request.param]()


@pytest.fixture(scope="session", params=["reference", "cpu"])
def scheduler(request):
    with Scheduler([DEVICES[request.param]()]) as scheduler:
        yield scheduler
