"""Names that a local disk takes for one another, or refuses."""

import errno
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from app.client import names
from app.client.errors import ClientError

_NOT_EVERYWHERE = re.compile(r'["*:<>?\\|\x01-\x1f\udc80-\udcff]|[. ]\Z')
_REFUSALS = {errno.EINVAL, errno.EILSEQ, errno.ENOENT, errno.EPERM}
"""Each driver has its own."""


def look_alikes(siblings: Iterable[str]) -> set[str]:
    """Those that some disk would take for another of them."""
    folded = {name: _folded(name) for name in siblings}
    counts = Counter(folded.values())
    return {name for name, key in folded.items() if counts[key] > 1}


class Aliases:
    """Finds a name that leads to an item which its folder lists under another name."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._listed: dict[str, str] = {}
        self._claimed: dict[tuple[Path, str], Path] = {}

    def claim(self, target: Path, wait: Callable[[], None]) -> None:
        """For look-alikes from different sources. `wait` returns when the first is on the disk."""
        first = self._claimed.setdefault((target.parent, _folded(target.name)), target)
        if first == target:
            return
        wait()
        if os.path.lexists(target):
            if not {first.name, target.name} <= self._listed.keys():
                self._folder = None  # The listing may be older than the first.
            self.refuse(first)
            self.refuse(target)

    def refuse(self, target: Path) -> None:
        if not os.path.lexists(target):
            return
        if target.parent != self._folder:
            self._listed = names.spellings(child.name for child in target.parent.iterdir())
            self._folder = target.parent
        if target.name not in self._listed:
            twin = next((n for n in self._listed if _folded(n) == _folded(target.name)), None)
            raise ClientError(
                "conflict",
                f"Not fetched: this disk can't tell its name from {twin or 'another'}. "
                "Rename one of the two on the server, or get this one under another name.",
            )


@contextmanager
def explaining_refusal(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _REFUSALS or not (found := _NOT_EVERYWHERE.search(target.name)):
            raise
        raise ClientError(
            "invalid_name",
            f"This disk refuses the name, probably for its '{found[0]}'. "
            "Rename it on the server, or get it under another name.",
        ) from None


def _folded(name: str) -> str:
    """FAT and Windows also drop the dots and spaces at a name's end."""
    return unicodedata.normalize("NFD", name.upper().casefold()).rstrip(". ")
