"""Says what a CUDA error means for the operator, and whether trying again can help."""

from offload.errors import DeviceError, FatalDeviceError

NO_DEVICE = "no GPU is visible"
_NO_MEMORY = "too little memory is free on the GPU, or can be pinned on the host"
# Explanations by the name of the CUDA error, with which CuPy's messages begin.
_REASONS = {
    "cudaErrorInsufficientDriver": "there is no NVIDIA driver, or it is too old for this CuPy",
    "cudaErrorNoDevice": NO_DEVICE,
    "cudaErrorDevicesUnavailable": "another process has the GPU to itself",
    "cudaErrorMemoryAllocation": _NO_MEMORY,
    "CUDA_ERROR_OUT_OF_MEMORY": _NO_MEMORY,
}
# After these statuses, every CUDA call fails until the process ends. The driver and the runtime
# use the same numbers. They are those that CUDA's driver_types.h describes so, and its two for
# uncorrectable errors in memory and on NVLink.
_STICKY = {214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}


def reason(error: Exception) -> str:
    text = " ".join(str(error).split())[:200] or type(error).__name__
    return _REASONS.get(text.partition(":")[0], text)


def translated(error: Exception) -> Exception:
    """CuPy's errors have a `status`. Any other error is given back as it is."""
    if (status := getattr(error, "status", None)) is None:
        return error
    if status in _STICKY:
        return FatalDeviceError(f"CUDA can't go on in this process after {reason(error)}")
    return DeviceError(reason(error))
