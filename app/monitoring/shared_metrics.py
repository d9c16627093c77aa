"""Counters and gauges that add up over one server's workers.

They lie in memory that the workers' parent holds and that has no name, so no kill can leave a file
behind. Each worker writes only to its own slot, which it holds by a lock. A dead worker's slot
still counts, and its successor goes on with it: counters never fall, and the memory never grows.
prometheus-client's own way keeps files for every process that ever ran.
"""

import fcntl
import json
import mmap
import os
import tempfile
from collections.abc import Iterator
from functools import cached_property
from multiprocessing import reduction
from typing import Any, Self

from app.runtime.errors import StartError

Key = tuple[str, ...]
"""A metric's name, and then its labels."""

CELLS = 24
_KEY_SIZE = 192
_ROW_SIZE = _KEY_SIZE + 8 * CELLS
_ROWS = 4096
"""Some 100 routes, each with the statuses that it gives. The first row is the slot's header."""
_SLOT_SIZE = _ROWS * _ROW_SIZE
_USED, _UPDATES, _CONNECTIONS = range(3)
"""The header's cells: rows in use, updates of the gauges, and open connections plus one."""
_SPARE_SLOTS = 4
"""At SIGHUP a new worker starts before the old one ends."""


class MetricsMemory:
    """The shared memory. It can be pickled, to pass it to a worker that is being started."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    def for_workers(cls, workers: int) -> Self:
        size = (workers + _SPARE_SLOTS) * _SLOT_SIZE
        if hasattr(os, "memfd_create"):
            descriptor = os.memfd_create("strongroom-metrics")
            os.ftruncate(descriptor, size)
            return cls(descriptor)
        with tempfile.TemporaryFile() as file:
            file.write(bytes(size))  # A hole in a mapped file is fatal on a full disk.
            return cls(os.dup(file.fileno()))

    @cached_property
    def metrics(self) -> "SharedMetrics":
        """This process's view of the memory. The first use claims a slot."""
        return SharedMetrics(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _inherit, (reduction.DupFd(self.descriptor),)


def _inherit(handle: Any) -> MetricsMemory:
    return MetricsMemory(handle.detach())


class _Slot:
    def __init__(self, memory: memoryview) -> None:
        self._memory = memory
        self.header = self._cells(0)

    def rows(self) -> Iterator[tuple[Key, memoryview]]:
        for number in range(1, self.header[_USED] + 1):
            text = bytes(self._key(number)).rstrip(b"\0")
            if text.endswith(b"]"):  # Else the key is only partly visible to this core yet.
                yield tuple(json.loads(text)), self._cells(number)

    def add(self, key: Key) -> memoryview:
        """A row that doesn't fit gets private cells, since no request may fail for a metric."""
        number, text = self.header[_USED] + 1, json.dumps(key).encode()
        if number == _ROWS or len(text) > _KEY_SIZE:
            return memoryview(bytearray(8 * CELLS)).cast("q")
        self._key(number)[:] = text.ljust(_KEY_SIZE, b"\0")
        self.header[_USED] = number
        return self._cells(number)

    def _key(self, number: int) -> memoryview:
        return self._memory[number * _ROW_SIZE :][:_KEY_SIZE]

    def _cells(self, number: int) -> memoryview:
        return self._memory[number * _ROW_SIZE :][_KEY_SIZE:_ROW_SIZE].cast("q")


class SharedMetrics:
    def __init__(self, memory: MetricsMemory) -> None:
        self._descriptor = memory.descriptor
        whole = memoryview(mmap.mmap(memory.descriptor, 0))
        self._slots = [
            _Slot(whole[start : start + _SLOT_SIZE]) for start in range(0, len(whole), _SLOT_SIZE)
        ]
        free = (number for number in range(len(self._slots)) if self._lock(number, fcntl.LOCK_EX))
        if (number := next(free, None)) is None:
            raise StartError("More workers are running than --workers allows.")
        self._own = self._slots[number]
        self._own.header[_UPDATES] = 0  # Nobody need wait for a worker that is still starting.
        self.post_connections(None)
        self._rows = dict(self._own.rows())
        self._gauges: dict[Key, int] = {}
        for key, cells in self._rows.items():
            if key[0] == "gauge":
                cells[0] = 0

    def cells(self, key: Key) -> memoryview:
        """This worker's counters under a key, to add to."""
        if (cells := self._rows.get(key)) is None:
            cells = self._rows[key] = self._own.add(key)
        return cells

    def set_gauges(self, values: dict[Key, int]) -> None:
        """Replace all of this worker's gauges. One that is left out becomes zero."""
        for key, value in (dict.fromkeys(self._gauges, 0) | values).items():
            self.cells(("gauge", *key))[0] = value
        self._gauges = values
        self._own.header[_UPDATES] += 1

    def post_connections(self, count: int | None) -> None:
        """Publish this worker's number of connections, or None if it accepts none."""
        self._own.header[_CONNECTIONS] = 0 if count is None else count + 1

    def others_connections(self) -> list[int]:
        """The number of connections of each other live worker that accepts them."""
        return [count - 1 for count in self._others_header_cell(_CONNECTIONS).values()]

    def gauge_updates(self) -> dict[int, int]:
        """How often each of the other live workers has set its gauges."""
        return self._others_header_cell(_UPDATES)

    def totals(self) -> tuple[dict[Key, list[int]], dict[Key, int]]:
        """The counters of all workers that ever ran, and the gauges of those that live."""
        counters: dict[Key, list[int]] = {}
        gauges: dict[Key, int] = {}
        live = self.gauge_updates()
        for number, slot in enumerate(self._slots):
            for key, cells in slot.rows():
                if key[0] != "gauge":
                    before = counters.get(key, [0] * CELLS)
                    counters[key] = [a + b for a, b in zip(before, cells, strict=True)]
                elif number in live or slot is self._own:
                    gauges[key[1:]] = gauges.get(key[1:], 0) + cells[0]
        return counters, gauges

    def _others_header_cell(self, cell: int) -> dict[int, int]:
        return {
            number: value
            for number, slot in enumerate(self._slots)
            if slot is not self._own and (value := slot.header[cell]) and self._is_held(number)
        }

    def _is_held(self, number: int) -> bool:
        if not self._lock(number, fcntl.LOCK_SH):
            return True
        fcntl.lockf(self._descriptor, fcntl.LOCK_UN, 1, number)
        return False

    def _lock(self, number: int, how: int) -> bool:
        try:
            fcntl.lockf(self._descriptor, how | fcntl.LOCK_NB, 1, number)
        except (BlockingIOError, PermissionError):
            return False
        return True
