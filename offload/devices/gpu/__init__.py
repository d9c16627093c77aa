"""CUDA GPUs as devices. NumPy and CuPy are loaded only when GPUs are looked for."""

from importlib.util import find_spec

from offload.devices.contract import Absent, Device
from offload.devices.gpu import errors, kernel_cache

__all__ = ["find_gpus"]

_NO_CUPY = "CuPy is not installed: install strongroom[cuda12] or [cuda13], to match the driver"
_NO_NATIVE = "the native extension, which checks a GPU's work, is not built"


def find_gpus() -> list[Device | Absent]:
    """Make a device of every visible GPU, or say why not. It takes nothing on any GPU."""
    try:
        if find_spec("cupy") is None:
            return [Absent("gpu", "gpu", _NO_CUPY)]
        if find_spec("offload._native") is None:
            return [Absent("gpu", "gpu", _NO_NATIVE)]
        kernel_cache.choose_folder()
        from offload.devices.gpu.cupy_card import count_cards

        count = count_cards()
    except ImportError as error:
        return [Absent("gpu", "gpu", f"CuPy does not load: {errors.reason(error)}")]
    except Exception as error:
        return [Absent("gpu", "gpu", errors.reason(error))]
    return [_open(index) for index in range(count)] or [Absent("gpu", "gpu", errors.NO_DEVICE)]


def _open(index: int) -> Device | Absent:
    name = f"gpu{index}"
    try:
        from offload.devices.gpu.cupy_card import CupyCard
        from offload.devices.gpu.device import GpuDevice

        return GpuDevice(name, CupyCard(index))
    except Exception as error:
        return Absent(name, "gpu", errors.reason(error))
