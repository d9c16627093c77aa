"""The little that the host code asks of CUDA. CuPy provides it, and in tests so does a shim."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from offload.devices.gpu.kernels import Kernel

Bytes = NDArray[np.uint8]


class Memory(Protocol):
    """Device memory, aligned to 256 bytes and not cleared. It is freed with this object."""

    @property
    def ptr(self) -> int: ...


class Stream(Protocol):
    """Queues work in order. Host memory that it was given must be left alone until `wait`."""

    def upload(self, address: int, pinned: Bytes) -> None: ...

    def download(self, pinned: Bytes, address: int) -> None: ...

    def zero(self, address: int, size: int) -> None: ...

    def launch(self, kernel: Kernel, count: int, addresses: Sequence[int]) -> None:
        """Run a kernel over `count` frames or keys."""

    def wait(self) -> None:
        """Sleep until all that was queued is done."""

    def time(self, enqueue: Callable[[], None]) -> float:
        """The seconds, by the device's clock, of what `enqueue` queues. It waits for that."""


class Card(Protocol):
    """One GPU. Any thread may use it."""

    model: str

    def select(self) -> None:
        """Make this the calling thread's GPU, on which dropped memory is freed."""

    def load(self) -> None:
        """Make a context and load the kernels, unless that is done. It must precede the rest."""

    def allocate(self, size: int) -> Memory: ...

    def pin(self, size: int) -> Bytes: ...

    def stream(self) -> Stream: ...
