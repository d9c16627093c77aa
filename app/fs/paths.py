"""The rules for names. A path is a tuple of checked NFC names; the root is the empty one."""

import re
from collections.abc import Iterable

from app.runtime.errors import InvalidNameError, PathLimitError
from app.runtime.settings import Settings
from app.runtime.text import normalize

TreePath = tuple[str, ...]

_FORBIDDEN = re.compile(r"[/\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def parse(text: str) -> TreePath:
    """Read `a/b`. One slash before it is allowed."""
    text = text.removeprefix("/")
    return from_names(text.split("/")) if text else ()


def from_names(names: Iterable[str]) -> TreePath:
    path = tuple(names)
    for name in path:
        if name in ("", ".", ".."):
            raise InvalidNameError('A name can\'t be empty, "." or "..".')
        if _FORBIDDEN.search(name):
            raise InvalidNameError(
                'A name must be UTF-8 text with no "/" and no control characters.'
            )
    return tuple(normalize("/".join(path)).split("/")) if path else ()


def as_text(path: TreePath) -> str:
    return "/".join(path)


def check_limits(path: TreePath, settings: Settings) -> None:
    """Refuse a path that is about to be made.

    Look-ups skip this, so that files stay within reach after a limit is lowered or their folder is
    moved somewhere deeper.
    """
    if not path:
        raise InvalidNameError("A name is needed.")
    sizes = [len(name.encode()) for name in path]
    if max(sizes) > settings.max_name_size:
        raise PathLimitError("A name", settings.max_name_size, "MAX_NAME_SIZE")
    if sum(sizes) + len(sizes) - 1 > settings.max_path_size:
        raise PathLimitError("The path", settings.max_path_size, "MAX_PATH_SIZE")
