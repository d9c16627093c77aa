"""The GPU's tests, and the shim that runs its kernels on the CPU."""

from offload.devices.contract import Device
from tests.support import native_extension


def shim_device() -> Device:
    """The GPU device's own host code and kernels, with the CPU standing in for the card."""
    native_extension()
    from offload.devices.gpu.device import GpuDevice
    from tests.gpu.shim import ShimCard

    return GpuDevice("shim", ShimCard())
