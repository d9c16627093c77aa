"""The calls of CuPy 14 that the GPU device makes, with its signatures, on top of the shim.

Stricter than CuPy, which checks no kernel argument: a wrong type, a wrong current device, the
default stream, pageable memory and a wait that spins all fail here.
"""

import ctypes
import threading
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from offload.devices.gpu.kernels import KERNELS, TWIN_RECIPES, program
from tests.gpu.shim import ShimCard

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
current = threading.local()
cards, contexts, streams, pinned = [], set(), {}, []


class CudaError(RuntimeError):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class CUDARuntimeError(CudaError):
    pass


class CUDADriverError(CudaError):
    pass


def set_device(device):
    current.card = cards[device]


class Stream:
    def __init__(self, null=False, non_blocking=False, ptds=False):
        assert (null, non_blocking, ptds) == (False, True, False)
        self.card, self.shim, self.ptr = current.card, current.card.stream(), id(self)
        streams[self.ptr] = self

    def __enter__(self):
        current.stream = self

    def __exit__(self, *_):
        del current.stream

    def queue(self):
        assert self.card is current.card
        return self.shim


class Event:
    def __init__(self, block=False, disable_timing=False, interprocess=False):
        assert (block, interprocess) == (True, False)
        self.card, self.timed = current.card, not disable_timing

    def record(self, stream=None):
        assert self.card is stream.card
        self.queue = stream.queue()

    def synchronize(self):
        self.queue.wait()


def get_elapsed_time(start_event, end_event):
    assert start_event.timed
    assert end_event.timed
    return 250.0


def pinned_memory(size, flags=0):
    assert current.card
    pinned.append(np.empty(size, np.uint8))
    return pinned[-1]


def host_bytes(address, size):
    assert any(0 <= address - each.ctypes.data <= each.size - size for each in pinned)
    return np.frombuffer((ctypes.c_ubyte * size).from_address(address), np.uint8)


def memcpy_async(dst, src, size, kind, stream):
    assert {type(each) for each in (dst, src, size, kind, stream)} == {int}
    if kind == HOST_TO_DEVICE:
        streams[stream].queue().upload(dst, host_bytes(src, size))
    else:
        assert kind == DEVICE_TO_HOST
        streams[stream].queue().download(host_bytes(dst, size), src)


def memset_async(ptr, value, size, stream):
    assert value == 0
    streams[stream].queue().zero(ptr, size)


class RawModule:
    def __init__(self, code=None, *, options=()):
        assert (code, type(options)) == (program(), tuple)

    def get_function(self, name):
        [kernel], card = [each for each in KERNELS if each.name == name], current.card

        def launch(grid, block, args):
            assert card is current.card
            assert (type(grid), grid[1:], block) == (tuple, (kernel.tiles,), (kernel.threads,))
            count = 3 if any(kernel in recipe for recipe in TWIN_RECIPES.values()) else 4
            assert (type(args), [type(each) for each in args]) == (tuple, [np.uint64] * count)
            current.stream.queue().launch(kernel, grid[0], [int(each) for each in args])

        return launch


def module(*capabilities):
    """A `cupy` that sees one GPU for each (major, minor)."""
    cards[:] = [ShimCard() for _ in capabilities]
    contexts.clear()
    streams.clear()
    pinned.clear()

    def properties(device):
        major, minor = capabilities[device]
        return {"name": b"Fake %d" % device, "major": major, "minor": minor}

    cupy = ModuleType("cupy")
    cupy.__spec__ = ModuleSpec("cupy", None)
    cupy.RawModule = RawModule
    cupy.cuda = SimpleNamespace(
        Stream=Stream,
        Event=Event,
        get_elapsed_time=get_elapsed_time,
        Memory=lambda size: current.card.allocate(size),
        PinnedMemory=pinned_memory,
        PinnedMemoryPointer=lambda mem, offset: mem[offset:].data,
        driver=SimpleNamespace(CUDADriverError=CUDADriverError),
        runtime=SimpleNamespace(
            CUDARuntimeError=CUDARuntimeError,
            getDeviceCount=lambda: len(cards),
            getDeviceProperties=properties,
            setDevice=set_device,
            free=lambda ptr: contexts.add(current.card),
            memcpyAsync=memcpy_async,
            memsetAsync=memset_async,
            memcpyHostToDevice=HOST_TO_DEVICE,
            memcpyDeviceToHost=DEVICE_TO_HOST,
        ),
    )
    return cupy
