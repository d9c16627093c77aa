"""`--exclude`: patterns as in a .gitignore file."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from app.client import escapes
from app.client.errors import ClientError
from app.client.names import RemotePath


class Excludes:
    def __init__(self, patterns: Sequence[str] = (), files: Sequence[Path] = ()) -> None:
        """The files come first, so that a pattern on the command line can overrule them."""
        lines = [line for file in files for line in _lines_of(file)]
        # On a command line, # starts no comment.
        lines += [f"\\{pattern}" if pattern.startswith("#") else pattern for pattern in patterns]
        try:
            self._spec = GitIgnoreSpec.from_lines(map(_pattern, lines))
        except ValueError as error:
            raise ClientError("usage", f"--exclude: {error}.") from None

    def match(self, below: RemotePath, *, is_folder: bool) -> bool:
        """`below` leads from the folder that the user named, by the server's names."""
        return self._spec.match_file("/".join(below) + "/" * is_folder)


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
    sign, line = ("!", line[1:]) if line.startswith("!") else ("", line)
    return sign + escapes.encode(line[1:] if line.startswith("./") else line)
