"""`--exclude`: patterns as in a .gitignore file."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from app.client import escapes
from app.client.errors import ClientError
from app.client.names import RemotePath


class Excludes:
    def __init__(self, patterns: Sequence[str] = (), files: Sequence[Path] = ()) -> None:
        """The files come first, so that a pattern on the command line can overrule them."""
        lines = [line for file in files for line in _lines_of(file)]
        # On a command line, # starts no comment.
        lines += [f"\\{pattern}" if pattern.startswith("#") else pattern for pattern in patterns]
        texts = filter(None, map(_pattern, lines))
        self._rules = [_Rule(text) for text in texts if not text.startswith("#")]

    def match(self, below: RemotePath, *, is_folder: bool) -> bool:
        """`below` leads from the folder that the user named, by the server's names."""
        matching = (rule for rule in reversed(self._rules) if rule.match(below, is_folder))
        return next((not rule.takes_back for rule in matching), False)


class _Rule:
    """One pattern, which like git's matches an item itself and not what is under it.

    The callers go into no folder that is left out. The library's patterns also match all that is
    under an item, and so disagree with git beside a `!`. They are given single names only.
    """

    def __init__(self, text: str) -> None:
        self.takes_back, self._only_folders = text.startswith("!"), text.endswith("/")
        path = text.removeprefix("!").removesuffix("/")
        steps = path.removeprefix("/").split("/") if "/" in path else ["**", path]
        if steps[-1] == "**":  # At the end, it stands for at least one name.
            steps.append("*")
        try:
            self._steps = [None if s == "**" else GitIgnoreSpecPattern(f"/{s}/") for s in steps]
        except (ValueError, re.error):
            raise ClientError("usage", f"--exclude: {text} is no valid pattern.") from None

    def match(self, below: RemotePath, is_folder: bool) -> bool:
        if self._only_folders and not is_folder:
            return False
        left = {len(below)}  # How many names may still be unmatched. The last goes first.
        for step in reversed(self._steps):
            if step is None:
                left = set(range(max(left) + 1))
            else:
                left = {n - 1 for n in left if n and step.match_file(f"{below[n - 1]}/")}
            if not left:
                return False
        return 0 in left


def _lines_of(file: Path) -> list[str]:
    try:
        data = file.read_bytes()
    except OSError as error:
        raise ClientError("usage", f"--exclude-from: {file}: {error.strerror}.") from None
    if b"\0" in data:
        raise ClientError("usage", f"--exclude-from: Save {file} as UTF-8 text.")
    return os.fsdecode(data).removeprefix("\ufeff").split("\n")


def _pattern(line: str) -> str:
    line = unicodedata.normalize("NFC", line.removesuffix("\r"))
    line = re.sub(r"(?<!\\)[ \t]+\Z", "", line)
    sign, line = ("!", line[1:]) if line.startswith("!") else ("", line)
    return sign + escapes.encode(line[1:] if line.startswith("./") else line)
