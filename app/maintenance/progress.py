"""Progress reports and a thread pool for long-running work."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 8
"""More than the cores, because most of the threads wait for a sync or the network."""
_AT_ONCE = 500


class Progress(Protocol):
    def begin(self, title: str, total: int) -> None: ...

    def advance(self, count: int = 1) -> None: ...

    def tell(self, text: str) -> None:
        """Report on the work itself, as opposed to its result."""

    def found(self, text: str) -> None:
        """Report one line of the result. It may hold a file's name."""


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
    """Do the work on several threads, and yield each item with its result, in order."""
    rest, pool = iter(items), ThreadPoolExecutor(_THREADS)
    try:
        while some := list(islice(rest, _AT_ONCE)):
            yield from zip(some, pool.map(work, some), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
