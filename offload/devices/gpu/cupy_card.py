"""A real GPU through CuPy: the only module that can't run without one, so it only forwards.

CUDA's current device belongs to the thread, so every call selects its own. It doesn't put the
former one back: that would make a context on GPU 0, which may be full or someone else's. Memory
bypasses CuPy's pools, which would hand it to other users in the process uncleared.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cupy
import numpy as np

from offload.devices.gpu.card import Bytes, Memory
from offload.devices.gpu.errors import reason
from offload.devices.gpu.kernels import KERNELS, OLDEST_CAPABILITY, OPTIONS, Kernel, program
from offload.errors import DeviceError, FatalDeviceError

runtime = cupy.cuda.runtime


def count_cards() -> int:
    return int(runtime.getDeviceCount())


class CupyCard:
    def __init__(self, index: int) -> None:
        self._index = index
        properties = runtime.getDeviceProperties(index)
        self.model: str = properties["name"].decode()
        if (properties["major"], properties["minor"]) < OLDEST_CAPABILITY:
            needed = ".".join(map(str, OLDEST_CAPABILITY))
            raise DeviceError(f"{self.model} is too old: it takes compute capability {needed}")
        self._functions: Mapping[Kernel, Any] = {}

    def select(self) -> None:
        runtime.setDevice(self._index)

    def load(self) -> None:
        if self._functions:
            return
        self.select()
        runtime.free(0)  # Makes the context, so that a full GPU is not taken for bad source.
        try:
            module = cupy.RawModule(code=program(), options=OPTIONS)
            self._functions = {kernel: module.get_function(kernel.name) for kernel in KERNELS}
        except (cupy.cuda.driver.CUDADriverError, runtime.CUDARuntimeError, OSError, MemoryError):
            raise
        except Exception as error:
            raise FatalDeviceError(f"the kernels did not compile: {reason(error)}") from error

    def allocate(self, size: int) -> Memory:
        self.select()
        memory: Memory = cupy.cuda.Memory(size)
        return memory

    def pin(self, size: int) -> Bytes:
        self.select()
        pointer = cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(size), 0)
        return np.frombuffer(pointer, np.uint8, size)

    def stream(self) -> "CupyStream":
        return CupyStream(self._index, self._functions)


class CupyStream:
    def __init__(self, index: int, functions: Mapping[Kernel, Any]) -> None:
        self._index = index
        self._functions = functions
        runtime.setDevice(index)
        self._stream = cupy.cuda.Stream(non_blocking=True)
        # Synchronizing the stream itself would spin a core.
        self._done = cupy.cuda.Event(block=True, disable_timing=True)

    def upload(self, address: int, pinned: Bytes) -> None:
        self._copy(address, pinned.ctypes.data, pinned.size, runtime.memcpyHostToDevice)

    def download(self, pinned: Bytes, address: int) -> None:
        self._copy(pinned.ctypes.data, address, pinned.size, runtime.memcpyDeviceToHost)

    def _copy(self, target: int, source: int, size: int, kind: int) -> None:
        runtime.setDevice(self._index)
        runtime.memcpyAsync(target, source, size, kind, self._stream.ptr)

    def zero(self, address: int, size: int) -> None:
        runtime.setDevice(self._index)
        runtime.memsetAsync(address, 0, size, self._stream.ptr)

    def launch(self, kernel: Kernel, count: int, addresses: Sequence[int]) -> None:
        pointers = tuple(np.uint64(address) for address in addresses)
        runtime.setDevice(self._index)
        with self._stream:
            self._functions[kernel]((count, kernel.tiles), (kernel.threads,), pointers)

    def wait(self) -> None:
        runtime.setDevice(self._index)
        self._done.record(self._stream)
        self._done.synchronize()

    def time(self, enqueue: Callable[[], None]) -> float:
        runtime.setDevice(self._index)
        start, end = cupy.cuda.Event(block=True), cupy.cuda.Event(block=True)
        start.record(self._stream)
        enqueue()
        end.record(self._stream)
        end.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, end)) / 1000
