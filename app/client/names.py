"""Parses, checks and escapes the names of files, for URLs, the disk and the terminal."""

import re
import unicodedata
from urllib.parse import quote

from app.client.errors import ClientError

RemotePath = tuple[str, ...]

STANDARD = "-"

_REFUSED = re.compile(r"[/\x00-\x1f\x7f-\x9f]")
_UNDECODED = re.compile(r"[\ud800-\udfff]")
# Characters that steer a terminal, reorder a line or can't be encoded.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def parse(text: str) -> RemotePath:
    return tuple(for_server(name) for name in text.split("/") if name not in ("", "."))


def names_a_folder(text: str) -> bool:
    """Whether it is written as only a folder can be, such as `a/`, `.` or `..`."""
    return text.rpartition("/")[2] in ("", ".", "..")


def refuse_if_written_as_folder(file: str) -> None:
    """For a path that is known to lead to a file."""
    if names_a_folder(file):
        raise ClientError("conflict", "It is a file, not a folder.")


def means_contents(source: str) -> bool:
    """`.`, `a/.`, `..` and `/` have no name to keep."""
    return names_a_folder(source.rstrip("/"))


def for_server(name: str) -> str:
    return unicodedata.normalize("NFC", checked(name))


def checked(name: str) -> str:
    """Refuse a name that could lead out of its folder, whether a user or a server gave it."""
    if _UNDECODED.search(name):
        raise ClientError("invalid_name", "The name isn't UTF-8 text. Rename it.")
    if name in ("", ".", "..") or _REFUSED.search(name):
        raise ClientError(
            "invalid_name", 'A name can\'t be empty, "." or "..", or hold "/" or control codes.'
        )
    return name


def as_text(path: RemotePath) -> str:
    return "/".join(path)


def route(kind: str, path: RemotePath) -> str:
    return f"{kind}/" + "/".join(quote(name, safe="") for name in path)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    number = ord(match[0])
    if 0xDC80 <= number <= 0xDCFF:  # How Python holds a byte that it couldn't decode.
        number -= 0xDC00
    return f"\\x{number:02x}" if number < 0x100 else f"\\u{number:04x}"
