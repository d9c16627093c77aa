"""Names as a file manager compares them: no case, no accents, and numbers by their value.

Each function takes any number of names in one text, so that no step goes name by name in Python.
"""

import re
import unicodedata

import numpy as np

_ACCENTS = re.compile("[\u0300-\u036f]+")
"""Those of Latin, Greek and Cyrillic. In other scripts a mark makes another letter or word."""
_UNCOMPOSED = {"æ": "ae", "đ": "d", "ð": "d", "\u0131": "i", "ł": "l", "ø": "o", "œ": "oe"}
"""Letters that Unicode doesn't take apart."""
_ZERO = ord("0")
_MOST_DIGITS = 255


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    for letter, spelling in _UNCOMPOSED.items():
        plain = plain.replace(letter, spelling)
    return unicodedata.normalize("NFC", plain)


def sort_keys(text: str) -> bytes:
    """Bytes that sort as the names should. A zero byte is only where the text has one.

    Each number loses its leading zeros, and gets "0" and the count of its digits ahead of it.
    """
    data = np.frombuffer(fold(text).encode(), np.uint8)
    is_digit = np.zeros(len(data) + 2, bool)
    is_digit[1:-1] = (data >= _ZERO) & (data <= ord("9"))
    edges = np.flatnonzero(is_digit[1:] != is_digit[:-1])
    starts, ends = edges[::2], edges[1::2]
    not_zeros = np.append(np.flatnonzero(data != _ZERO), len(data))
    firsts = np.minimum(not_zeros[not_zeros.searchsorted(starts)], ends - 1)

    steps = np.zeros(len(data) + 1, np.int8)
    steps[starts] += 1
    steps[firsts] -= 1
    kept = data[steps[:-1].cumsum(dtype=np.int8) == 0]
    places = firsts - (firsts - starts).cumsum()
    heads = np.full((len(starts), 2), _ZERO, np.uint8)
    heads[:, 1] = np.minimum(ends - firsts, _MOST_DIGITS)
    return np.insert(kept, places.repeat(2), heads.ravel()).tobytes()
