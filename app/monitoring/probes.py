"""Runs a check that may hang, and gives up on it after a timeout."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from app.runtime.errors import UnavailableError

T = TypeVar("T")


class Probe(Generic[T]):
    """Callers share the call that is under way, so a hang costs one thread however many ask.

    The thread is a daemon of its own: the store's threads may all be stuck, and the process
    could not exit while a pool's thread hangs.
    """

    def __init__(self, call: Callable[[], T], seconds: float, what: str) -> None:
        self._call = call
        self._seconds = seconds
        self._what = what
        self._running: asyncio.Future[T] | None = None
        self._deadline = 0.0

    async def ask(self) -> T:
        loop = asyncio.get_running_loop()
        if self._running is None or self._running.done():
            outcome: Future[T] = Future()
            work = (self._run, outcome)
            threading.Thread(target=contextvars.copy_context().run, args=work, daemon=True).start()
            self._running = asyncio.wrap_future(outcome)
            self._running.add_done_callback(_retrieve_error)
            self._deadline = loop.time() + self._seconds
        running = self._running
        await asyncio.wait([running], timeout=max(self._deadline - loop.time(), 0))
        if not running.done():
            raise UnavailableError(f"{self._what} did not answer in {self._seconds:g} seconds.")
        return running.result()

    def _run(self, outcome: Future[T]) -> None:
        try:
            outcome.set_result(self._call())
        except Exception as error:
            outcome.set_exception(error)


def _retrieve_error(future: asyncio.Future[T]) -> None:
    """Keeps asyncio from logging an error, with its message, that came after all callers left."""
    with contextlib.suppress(asyncio.CancelledError):
        future.exception()
