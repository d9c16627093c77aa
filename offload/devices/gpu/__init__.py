"""CUDA GPUs as devices. NumPy and CuPy are loaded only when GPUs are looked for."""

from importlib.util import find_spec

from offload.devices.contract import Absent, Device

__all__ = ["find_gpus"]

_NO_CUPY = "CuPy is not installed: install strongroom[cuda12] or [cuda13], to match the driver"
_NO_MEMORY = "too little memory is free on the GPU, or can be pinned on the host"
# Explanations by the name of the CUDA error, with which CuPy's messages begin.
_REASONS = {
    "cudaErrorInsufficientDriver": "there is no NVIDIA driver, or it is too old for this CuPy",
    "cudaErrorNoDevice": "no GPU is visible",
    "cudaErrorDevicesUnavailable": "another process has the GPU to itself",
    "cudaErrorMemoryAllocation": _NO_MEMORY,
    "CUDA_ERROR_OUT_OF_MEMORY": _NO_MEMORY,
}


def find_gpus() -> list[Device | Absent]:
    """Make a device of every visible GPU, or say why not. It may take seconds, and never raises."""
    try:
        if find_spec("cupy") is None:
            return [Absent("gpu", "gpu", _NO_CUPY)]
        from offload.devices.gpu.cupy_card import count_cards

        count = count_cards()
    except Exception as error:
        return [Absent("gpu", "gpu", _reason(error))]
    none = Absent("gpu", "gpu", _REASONS["cudaErrorNoDevice"])
    return [_open(index) for index in range(count)] or [none]


def _open(index: int) -> Device | Absent:
    name = f"gpu{index}"
    try:
        from offload.devices.gpu.cupy_card import CupyCard
        from offload.devices.gpu.device import GpuDevice

        return GpuDevice(name, CupyCard(index))
    except Exception as error:
        return Absent(name, "gpu", _reason(error))


def _reason(error: Exception) -> str:
    text = " ".join(str(error).split())[:200] or type(error).__name__
    if isinstance(error, ImportError):
        return f"CuPy does not load: {text}"
    return _REASONS.get(text.partition(":")[0], text)
