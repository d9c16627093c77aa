"""Parses, checks and escapes the names of files, for URLs, the disk and the terminal."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import quote

from app.client import escapes
from app.client.errors import ClientError

RemotePath = tuple[str, ...]

STANDARD = "-"

_REFUSED = re.compile(r"[/\x00-\x1f\x7f-\x9f]")
_UNDECODED = re.compile(r"[\ud800-\udfff]")
# Characters that steer a terminal, reorder a line or can't be encoded.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def parse(text: str) -> RemotePath:
    """A path on the server, as `ls` shows it. A stray line end from a script is no name."""
    steps = (name for name in text.split("/") if name not in ("", "."))
    return tuple(unicodedata.normalize("NFC", checked(name)) for name in steps)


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


def for_server(local_name: str) -> str:
    name = checked(escapes.encode(unicodedata.normalize("NFC", local_name)))
    if not unicodedata.is_normalized("NFC", name):  # An accent would join an escape's last digit.
        raise ClientError("invalid_name", "The name isn't UTF-8 text. Rename it.")
    return name


def for_disk(name: str) -> str:
    return escapes.decode(checked(name))


def spellings(local_names: Iterable[str]) -> dict[str, str]:
    """Each name under its own spelling and its NFC, which is the one that the server holds."""
    listed = list(local_names)
    return {unicodedata.normalize("NFC", name): name for name in listed} | {n: n for n in listed}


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
