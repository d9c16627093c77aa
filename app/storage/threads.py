"""Threads for the event loop's blocking work.

Python's threads share one lock, so brief pieces of work go faster one after another than side by
side, and waking a thread or the loop costs as much as such a piece. So one thread works through all
the brief pieces that are waiting, and wakes the loop once. It gets help only if it is held up.
"""

import asyncio
import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable
from contextvars import Context, copy_context
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_HELD_UP_SECONDS = 0.005


class _Piece(NamedTuple):
    work: Callable[[], Any]
    context: Context
    """For the request's id in the log."""
    future: asyncio.Future[Any]


class Threads:
    """Only one event loop at a time may use them."""

    def __init__(self, most: int, name: str) -> None:
        self._most = most
        self._name = name
        self._loop: asyncio.AbstractEventLoop | None = None
        self._threads: list[threading.Thread] = []
        self._resting: list[None] = []
        self._calls: queue.SimpleQueue[deque[_Piece] | None] = queue.SimpleQueue()
        """Each wakes a thread, to work through that line."""
        self._long: deque[_Piece] = deque()
        self._brief: deque[_Piece] = deque()
        self._done: deque[tuple[asyncio.Future[Any], Any, BaseException | None]] = deque()
        self._watching = False
        self._taken = self._taken_before = 0
        self._on_brief: list[None] = []
        """An item for each call to the brief line that has not ended. Lists need no lock."""

    def start(self, work: Callable[[], T], *, brief: bool = False) -> asyncio.Future[T]:
        """Work that has begun runs to its end. Cancelling the future stops any that has not."""
        loop = asyncio.get_running_loop()
        self._loop, future = loop, loop.create_future()
        (self._brief if brief else self._long).append(_Piece(work, copy_context(), future))
        if not brief:
            self._call(self._long)
            return future
        if not self._on_brief:
            self._on_brief.append(None)
            loop.call_soon(self._call, self._brief)  # Others may join in this turn of the loop.
        if not self._watching:
            self._watch_later(loop)
        return future

    def close(self) -> None:
        for _ in self._threads:
            self._calls.put(None)
        for thread in self._threads:
            thread.join()

    def _call(self, line: deque[_Piece]) -> None:
        self._calls.put(line)
        if self._calls.qsize() > len(self._resting) and len(self._threads) < self._most:
            self._threads.append(threading.Thread(target=self._serve, name=self._name, daemon=True))
            self._threads[-1].start()

    def _watch_later(self, loop: asyncio.AbstractEventLoop) -> None:
        self._watching, self._taken_before = True, self._taken
        loop.call_later(_HELD_UP_SECONDS, self._watch, loop)

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        self._watching = False
        if self._on_brief:
            if self._done:
                self._deliver()
            if self._taken - self._taken_before <= len(self._on_brief):
                for _ in range(min(len(self._brief), self._most - len(self._on_brief))):
                    self._on_brief.append(None)
                    self._call(self._brief)
            self._watch_later(loop)

    def _serve(self) -> None:
        while True:
            self._resting.append(None)
            line = self._calls.get()
            self._resting.pop()
            if line is None:
                return
            if line is self._long:
                self._do_next(line)
                self._wake_loop()
            else:
                self._work_through_brief()

    def _work_through_brief(self) -> None:
        while True:
            while self._do_next(self._brief):
                self._taken += 1
            self._on_brief.pop()
            self._wake_loop()
            if not self._brief:  # Else a piece came just now, and saw this thread as awake.
                return
            self._on_brief.append(None)

    def _do_next(self, line: deque[_Piece]) -> bool:
        try:
            work, context, future = line.popleft()
        except IndexError:
            return False
        if not future.cancelled():
            try:
                self._done.append((future, context.run(work), None))
            except BaseException as error:
                self._done.append((future, None, error))
        return True

    def _wake_loop(self) -> None:
        if self._loop is not None and self._done:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        while self._done:
            future, result, error = self._done.popleft()
            with contextlib.suppress(asyncio.InvalidStateError):  # It was cancelled.
                future.set_result(result) if error is None else future.set_exception(error)
