"""Work that costs less in company: all that is waiting goes to a thread together.

A group is what has come while the one before it was being done. Where work passes through several
such stages, each also waits a moment for work that is in the stages before it. Otherwise requests
would go round in ever smaller groups. Work that is alone never waits.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from app.runtime import cores
from app.runtime.threads import Threads

T = TypeVar("T")

Outcome = tuple[Any, BaseException | None]
"""A result, or else an error."""

_LARGEST = 64
_MOST_WAIT_SECONDS = 0.003


class Groups(Generic[T]):
    """`do` gives an outcome for each item, in order. Only the event loop touches the state."""

    def __init__(self, name: str, do: Callable[[Sequence[T]], Sequence[Outcome]]) -> None:
        self._thread = Threads(1, name, cores.pin)
        self._do = do
        self._items: list[T] = []
        self._futures: list[asyncio.Future[Any]] = []
        self._served_by: asyncio.AbstractEventLoop | None = None
        """The loop that is about to send a group, or is waiting for one."""
        self._earlier: list[Groups[Any]] = []
        self._later: list[Groups[Any]] = []
        self._timer: asyncio.TimerHandle | None = None

    def follow(self, *earlier: "Groups[Any]") -> None:
        """Name the stages that this one's work comes from."""
        self._earlier += earlier
        for stage in earlier:
            stage._later.append(self)

    def __len__(self) -> int:
        return len(self._items)

    def submit(self, item: T) -> asyncio.Future[Any]:
        """The item is done even if its future is cancelled."""
        loop = asyncio.get_running_loop()
        self._items.append(item)
        self._futures.append(future := loop.create_future())
        if self._served_by is not loop:
            self._served_by = loop
            loop.call_soon(self._send)  # Others may join the group in this iteration of the loop.
        return future

    def close(self) -> None:
        self._thread.close()

    def _send(self) -> None:
        loop = asyncio.get_running_loop()
        if not self._items:
            self._served_by = None
            for stage in self._later:
                if stage._timer is not None:
                    loop.call_soon(stage._stop_waiting)
        elif len(self._items) < _LARGEST and self._expects_more():
            self._timer = loop.call_later(_MOST_WAIT_SECONDS, self._start)
        else:
            self._start()

    def _expects_more(self) -> bool:
        return any(stage._served_by is self._served_by for stage in self._earlier)

    def _stop_waiting(self) -> None:
        if self._timer is not None and not self._expects_more():
            self._timer.cancel()
            self._start()

    def _start(self) -> None:
        self._timer = None
        items, futures = self._items[:_LARGEST], self._futures[:_LARGEST]
        del self._items[:_LARGEST], self._futures[:_LARGEST]
        running = self._thread.start(partial(self._do, items))
        running.add_done_callback(partial(self._answer, futures))

    def _answer(
        self, futures: Sequence[asyncio.Future[Any]], ran: asyncio.Future[Sequence[Outcome]]
    ) -> None:
        failure = ran.exception()
        outcomes = ran.result() if failure is None else [(None, failure)] * len(futures)
        for future, (result, error) in zip(futures, outcomes, strict=True):
            if future.cancelled():
                continue
            if error is None:
                future.set_result(result)
            else:  # A future refuses to hold StopIteration, and would never end.
                future.set_exception(RuntimeError() if isinstance(error, StopIteration) else error)
        # The callers just answered get to queue their next items first.
        ran.get_loop().call_soon(self._send)
