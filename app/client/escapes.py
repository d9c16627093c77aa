"""A reversible escape for local names that the server would refuse.

A control character becomes its picture, so that `Icon\\r` is `Icon␍`. A byte that isn't UTF-8
becomes the quote U+201B and two hex digits. A name that would itself be read as such an escape gets
a quote before each picture and each quote. All others stay as they are, so no two names meet.
"""

import re

_QUOTE = "\u201b"
_PICTURES = {chr(code): chr(0x2400 + code) for code in range(1, 0x20)} | {"\x7f": "\u2421"}
_CONTROLS = {picture: control for control, picture in _PICTURES.items()}

_REFUSED = "\x01-\x1f\x7f-\x9f\udc80-\udcff"
"""Python holds a byte that it couldn't decode as one of the last range."""
_PICTURE = "".join(_CONTROLS)
_IS_REFUSED = re.compile(f"[{_REFUSED}]")
_TO_ESCAPE = re.compile(f"[{_REFUSED}{_PICTURE}{_QUOTE}]")
_ESCAPE = re.compile(f"[{_PICTURE}]|{_QUOTE}([{_PICTURE}{_QUOTE}]|[89A-F][0-9A-F])")


def encode(name: str) -> str:
    return _escaped(name) if _needs_escaping(name) else name


def decode(name: str) -> str:
    plain = _ESCAPE.sub(_unescape, name)
    if plain == name:
        return name
    plain = plain.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return plain if _escaped(plain) == name and _needs_escaping(plain) else name


def _needs_escaping(name: str) -> bool:
    return _IS_REFUSED.search(name) is not None or decode(name) != name


def _escaped(name: str) -> str:
    return _TO_ESCAPE.sub(_escape, name)


def _escape(match: re.Match[str]) -> str:
    if (char := match[0]) in _PICTURES:
        return _PICTURES[char]
    if char in _CONTROLS or char == _QUOTE:
        return _QUOTE + char
    return "".join(f"{_QUOTE}{byte:02X}" for byte in char.encode(errors="surrogateescape"))


def _unescape(match: re.Match[str]) -> str:
    if (quoted := match[1]) is None:
        return _CONTROLS[match[0]]
    return quoted if len(quoted) == 1 else chr(0xDC00 + int(quoted, 16))
