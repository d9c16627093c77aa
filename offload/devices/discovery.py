"""Finds the devices of this machine, and says why a missing one is missing."""

from offload.devices.contract import Absent, Device
from offload.devices.reference import ReferenceDevice


def host_devices(threads: int | None = None) -> list[Device | Absent]:
    """The devices that run on the CPU, the faster one first."""
    return [_native_device(threads), ReferenceDevice()]


def _native_device(threads: int | None) -> Device | Absent:
    try:
        from offload.devices.cpu import CpuDevice
    except ImportError as error:
        reason = (
            f"the native extension did not load ({error}). "
            "Install Rust (https://rustup.rs) and a C compiler, then install Strongroom again"
        )
        return Absent("cpu", "cpu", reason)
    return CpuDevice(threads)
