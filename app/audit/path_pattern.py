"""Compares the path that an administrator typed with the paths in events."""

from collections.abc import Iterator

from app.runtime.errors import TooLargeError
from app.runtime.text import normalize


def normalized(path: str) -> str:
    """A refused request can bring text too costly to normalise. No file has such a name."""
    try:
        return normalize(path)
    except TooLargeError:
        return path


def folders_above(path: str) -> Iterator[str]:
    """The nearest first. The last is the top folder, whose path is empty."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def _folded(path: str) -> str:
    """Between slashes, so that only whole names match."""
    path = path.lower() if path.isascii() else normalized(normalized(path).casefold())
    return f"/{path}/" if path else "/"


class PathPattern:
    """Whole names in any case and normal form. A leading slash ties them to the top folder."""

    def __init__(self, text: str) -> None:
        self._is_anchored = text.startswith("/")
        self._folded = _folded(text.strip("/"))
        self._last_name = self._folded[self._folded.rfind("/", 0, -1) :]

    def names(self, path: str) -> bool:
        folded = _folded(path)
        return folded == self._folded if self._is_anchored else folded.endswith(self._folded)

    def covers(self, path: str) -> bool:
        """Whether it names the path, or a folder above the path."""
        folded = _folded(path)
        return folded.startswith(self._folded) if self._is_anchored else self._folded in folded

    def lies_below(self, folder: str) -> bool:
        return self._folded.startswith(_folded(folder))

    def namesakes(self, path: str) -> list[str]:
        """Those of the path and the folders above it that have the pattern's last name."""
        if self._last_name not in (folded := _folded(path)):
            return []
        names, last = normalized(path).split("/"), self._last_name.strip("/")
        depths = [depth for depth, name in enumerate(folded.split("/")[1:-1], 1) if name == last]
        return ["/".join(names[:depth]) for depth in depths]
