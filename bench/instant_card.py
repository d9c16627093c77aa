"""A simulated GPU for 3-DES and SEAL, behind the real host code. The CPU does its kernels' work.

It adds up the CPU time of that work, so that a benchmark can leave it out and have a card that
takes no time. It can't show what CUDA's own calls cost the host.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from offload.devices.cpu import CpuDevice
from offload.devices.gpu.card import Bytes
from offload.devices.gpu.device import GpuDevice
from offload.devices.gpu.kernels import DIGEST, GCM_SET_UP, TWIN_RECIPES, Kernel
from offload.devices.gpu.twin_slot import REQUEST
from offload.relief import digests_of
from offload.suites import SUITES

_SPACING = 1 << 32
"""Each allocation has an address range of its own."""
_SUITE_OF = {
    kernel: SUITES[name]
    for name, recipe in TWIN_RECIPES.items()
    for kernel in (recipe.stream, recipe.twin)
}


@dataclass
class _Memory:
    ptr: int


class InstantCard:
    model = "a simulated card"

    def __init__(self) -> None:
        self.cpu_seconds = 0.0
        self._cpu = CpuDevice(1)
        self._memories: list[Bytes] = []
        self._lock = threading.Lock()

    def select(self) -> None:
        pass

    def load(self) -> None:
        pass

    def allocate(self, size: int) -> _Memory:
        with self._lock:
            self._memories.append(np.zeros(size, np.uint8))
            return _Memory(len(self._memories) * _SPACING)

    def pin(self, size: int) -> Bytes:
        return np.zeros(size, np.uint8)

    def stream(self) -> "InstantStream":
        return InstantStream(self)

    def at(self, address: int, size: int) -> Bytes:
        number, offset = divmod(address, _SPACING)
        return self._memories[number - 1][offset : offset + size]

    def work(self, steps: Sequence[Callable[[], object]]) -> None:
        began = time.thread_time()
        for step in steps:
            step()
        with self._lock:
            self.cpu_seconds += time.thread_time() - began

    def run(self, kernel: Kernel, addresses: Sequence[int]) -> None:
        if kernel == GCM_SET_UP:
            self.at(addresses[1], 32)[:] = self.at(addresses[2], 32)
            return
        key, key_size, length, counter, first = REQUEST.unpack(
            self.at(addresses[0], REQUEST.size).data
        )
        stream = self.at(addresses[2], length)
        if kernel == DIGEST:
            made = digests_of(self._cpu, self.at(addresses[1], 32).tobytes(), first, stream.data)
            self.at(addresses[3], len(made)).data[:] = made
        elif suite := _SUITE_OF.get(kernel):
            nonce = counter.to_bytes(suite.nonce_size)
            stream.data[:] = self._cpu.bare(suite, key[:key_size], nonce, bytes(length))


class InstantStream:
    def __init__(self, card: InstantCard) -> None:
        self._card = card
        self._queue: list[Callable[[], object]] = []

    def upload(self, address: int, pinned: Bytes) -> None:
        self._queue.append(lambda: np.copyto(self._card.at(address, pinned.size), pinned))

    def download(self, pinned: Bytes, address: int) -> None:
        self._queue.append(lambda: np.copyto(pinned, self._card.at(address, pinned.size)))

    def zero(self, address: int, size: int) -> None:
        self._queue.append(lambda: self._card.at(address, size).fill(0))

    def launch(self, kernel: Kernel, count: int, addresses: Sequence[int]) -> None:
        self._queue.append(partial(self._card.run, kernel, addresses))

    def wait(self) -> None:
        queued, self._queue = self._queue, []
        self._card.work(queued)

    def time(self, enqueue: Callable[[], None]) -> float:
        enqueue()
        self.wait()
        return 0


class InstantGpu(GpuDevice):
    suites = tuple(TWIN_RECIPES)
    simulated = True

    def __init__(self, card: InstantCard) -> None:
        super().__init__("gpu0", card)
