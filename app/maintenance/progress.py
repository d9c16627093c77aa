"""How long work tells of itself, and spreads over threads."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 8
"""Most of them wait for a sync or the network."""
_AT_ONCE = 500


class Progress(Protocol):
    def begin(self, title: str, total: int) -> None: ...

    def advance(self, count: int = 1) -> None: ...

    def tell(self, text: str) -> None:
        """News of the work itself."""

    def found(self, text: str) -> None:
        """One line of the result. It may hold a file's name."""


def side_by_side(work: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
    """Each item with its result, in order."""
    rest, pool = iter(items), ThreadPoolExecutor(_THREADS)
    try:
        while some := list(islice(rest, _AT_ONCE)):
            yield from zip(some, pool.map(work, some), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
