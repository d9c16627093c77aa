"""How much each transfer may hold in memory.

Large steps are fast, but a thousand slow clients must not hold a large step each. So a transfer
starts at one frame, and borrows more from a fixed pool only while it keeps moving. Nobody ever
waits for the pool: a transfer that gets nothing goes on a frame at a time.
"""

import time
from typing import Self

from app.runtime import cores, process
from offload.format import FRAME_SIZE

_POOL_FRAMES = 384
"""24 MiB. A transfer holds two steps' worth: one in the works, and one coming or going."""
_MOST_FRAMES = 32
_FAIR_FRAMES = 16
"""The least fair share: a whole batch, however many stalled transfers have borrowed."""
_QUICK_STEP_SECONDS = 0.05
_FAST_AFTER_FRAMES = 128
"""A transfer counts as fast after 8 MiB in quick steps.

Any client looks fast until its socket's buffers are full.
"""
_KEPT_FOR_FAST = 256
_MANY_TRANSFERS = 64
"""With more transfers than this, the heap is kept small at some cost in speed."""


class Pool:
    """The frames that transfers may borrow. Only the event loop touches the pool."""

    def __init__(self) -> None:
        self.free = _POOL_FRAMES
        self.borrowers = 0
        self._fast = self._transfers = 0

    def count_transfers(self, change: int) -> None:
        was, self._transfers = self._transfers, self._transfers + change
        if (was > _MANY_TRANSFERS) != (self._transfers > _MANY_TRANSFERS):
            process.keep_heap_small(self._transfers > _MANY_TRANSFERS)

    def count_fast(self, change: int) -> None:
        """While it moves bulk data the loop is mostly in the kernel, and better off on any core."""
        was, self._fast = self._fast, self._fast + change
        if bool(was) != bool(self._fast):
            (cores.unpin if self._fast else cores.pin)()


class StepSize:
    """How much one transfer hands to a thread at a time."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._since = time.monotonic()
        self._run = 0
        self._is_fast = False
        self.frames = 1

    def __enter__(self) -> Self:
        self._pool.count_transfers(1)
        return self

    def __exit__(self, *_: object) -> None:
        self._resize(1)
        self._pool.count_transfers(-1)
        self._pool.count_fast(-self._is_fast)

    @property
    def nbytes(self) -> int:
        return self.frames * FRAME_SIZE

    def advance(self) -> None:
        """Note that a step has moved, and choose the size of the next."""
        now = time.monotonic()
        was_quick, self._since = now - self._since < _QUICK_STEP_SECONDS, now
        wanted = self.frames * 4 if was_quick else self.frames // 2
        self._run = self._run + self.frames if was_quick else 0
        was_fast, self._is_fast = self._is_fast, self._run >= _FAST_AFTER_FRAMES
        self._pool.count_fast(self._is_fast - was_fast)
        free = self._pool.free - (0 if self._is_fast else _KEPT_FOR_FAST)
        fair = max(_POOL_FRAMES // (self._pool.borrowers + 1), _FAIR_FRAMES)
        self._resize(max(1, min(wanted, fair, _MOST_FRAMES, self.frames + max(free, 0))))

    def _resize(self, frames: int) -> None:
        self._pool.free -= frames - self.frames
        self._pool.borrowers += (frames > 1) - (self.frames > 1)
        self.frames = frames
