"""Threads for the event loop's blocking work.

Python's threads share one lock, so brief pieces of work go faster one after another than side by
side, and waking a thread or the loop costs as much as such a piece. So one thread works through all
the brief pieces that are waiting, and wakes the loop once. It gets help only if it is held up.
"""

import asyncio
import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from contextvars import Context, copy_context
from typing import Any, TypeVar

from app.runtime import cores

T = TypeVar("T")

_HELD_UP_SECONDS = 0.005


class Threads:
    """Each piece of work gets a thread at once, up to `most`. One loop at a time uses them."""

    def __init__(self, most: int, name: str, settle: Callable[[], None] = cores.unpin) -> None:
        self._most = most
        self._name = name
        self._settle = settle
        self._loop: asyncio.AbstractEventLoop | None = None
        self._threads: list[threading.Thread] = []
        self._calls: queue.SimpleQueue[bool] = queue.SimpleQueue()
        """Each item wakes a thread: True to work, and False to end."""
        self._called: list[None] = []
        """An item for each call that is not over. Unlike a count, a list needs no lock."""
        self._waiting: deque[tuple[Callable[[], Any], Context, asyncio.Future[Any]]] = deque()
        self._done: deque[tuple[asyncio.Future[Any], Any, BaseException | None]] = deque()
        self._add_thread()

    def start(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """Work that has begun runs to its end. Cancelling the future stops any that has not."""
        self._loop = loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._waiting.append((work, copy_context(), future))  # The context holds the request's id.
        self._attend(loop)
        return future

    def close(self) -> None:
        for _ in self._threads:
            self._calls.put(False)
        for thread in self._threads:
            thread.join()

    def _attend(self, loop: asyncio.AbstractEventLoop) -> None:
        self._called.append(None)
        self._call()

    def _call(self) -> None:
        if len(self._threads) < min(len(self._called), self._most):
            # If no thread can start, the others do the work.
            with contextlib.suppress(RuntimeError):
                self._add_thread()
        self._calls.put(True)

    def _add_thread(self) -> None:
        thread = threading.Thread(target=self._serve, name=self._name, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _serve(self) -> None:
        self._settle()
        while self._calls.get():
            self._answer_call()

    def _answer_call(self) -> None:
        self._do_next()
        self._called.pop()
        self._wake_loop()

    def _do_next(self) -> bool:
        try:
            work, context, future = self._waiting.popleft()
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
            if future.done():
                continue  # The caller has cancelled it.
            if error is None:
                future.set_result(result)
            else:  # A future refuses to hold StopIteration, and would never end.
                future.set_exception(RuntimeError() if isinstance(error, StopIteration) else error)


class BriefThreads(Threads):
    def __init__(self, most: int, name: str) -> None:
        super().__init__(most, name, cores.pin)
        self._watched_by: asyncio.AbstractEventLoop | None = None
        self._finished = 0

    def _attend(self, loop: asyncio.AbstractEventLoop) -> None:
        if not self._called:
            self._called.append(None)
            loop.call_soon(self._call)  # More work may join in this iteration of the loop.
        if self._watched_by is not loop:
            self._watched_by = loop
            loop.call_later(_HELD_UP_SECONDS, self._watch, loop, None)

    def _watch(self, loop: asyncio.AbstractEventLoop, before: tuple[int, float] | None) -> None:
        self._deliver()
        if not self._called:
            self._watched_by = None
            return
        now = self._finished, time.process_time()
        if before is not None and (
            now[0] - before[0] <= len(self._called)  # The threads are stuck,
            or now[1] - before[1] < _HELD_UP_SECONDS / 2  # or mostly waiting for a disk.
        ):
            for _ in range(min(len(self._waiting), self._most - len(self._called))):
                super()._attend(loop)
        loop.call_later(_HELD_UP_SECONDS, self._watch, loop, now)

    def _answer_call(self) -> None:
        while True:
            while self._do_next():
                self._finished += 1
            self._called.pop()
            self._wake_loop()
            if not self._waiting:  # Work that came just now woke no thread, so this one must do it.
                return
            self._called.append(None)
