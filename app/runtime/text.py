"""Unicode normalisation of text that a request brings."""

import unicodedata
from itertools import groupby

from app.runtime.errors import TooLargeError

_LONGEST = 65_536
_MOST_MARKS = 255


def normalize(text: str) -> str:
    """Give the text as NFC. Sorting a run of combining marks takes quadratic time, so limit it."""
    if text.isascii():
        return text
    if len(text) > _LONGEST:
        raise TooLargeError(f"The text is over the limit of {_LONGEST} characters.")
    if len(text) > _MOST_MARKS:
        runs = groupby(unicodedata.category(char)[0] for char in text)
        if any(kind == "M" and len(list(run)) > _MOST_MARKS for kind, run in runs):
            raise TooLargeError(f"The text has over {_MOST_MARKS} combining marks in a row.")
    return unicodedata.normalize("NFC", text)
