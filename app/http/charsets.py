"""Which encoding a text file is in, for a browser that is to show it."""

import codecs
import re

import charset_normalizer

SAMPLE_SIZE = 64 * 1024

_LABELS = {
    "cp1252": "windows-1252",
    "gb18030": "gb18030",
    "cp1251": "windows-1251",
    "cp932": "shift_jis",
    "cp949": "euc-kr",
    "big5": "big5",
    "cp1250": "windows-1250",
    "cp1253": "windows-1253",
    "cp1254": "windows-1254",
    "cp1255": "windows-1255",
    "cp1256": "windows-1256",
    "cp1257": "windows-1257",
    "cp874": "windows-874",
    "euc_jp": "euc-jp",
    "koi8_r": "koi8-r",
}
"""Python's names and the browsers'. Of encodings that fit equally well, the first is taken."""
_SAME_CHAOS, _SAME_COHERENCE = 0.005, 0.02
"""Within these the library itself calls it a draw."""
_WHOLE_CHARACTERS = re.compile(rb".*[\x00-\x2f]", re.DOTALL)
"""In none of these encodings is such a byte a part of a longer character."""


def charset_of(sample: bytes, *, is_whole: bool) -> str | None:
    """The label for a file that begins with these bytes, or None if they are not text."""
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16le" if sample.startswith(codecs.BOM_UTF16_LE) else "utf-16be"
    if b"\0" in sample:
        return None
    try:
        codecs.utf_8_decode(sample, "strict", is_whole)
    except UnicodeDecodeError:
        cut = None if is_whole else _WHOLE_CHARACTERS.match(sample)
        return _guess(cut[0] if cut else sample)
    return "utf-8"  # The library would take a few characters of it for another encoding's.


def _guess(sample: bytes) -> str | None:
    matches = charset_normalizer.from_bytes(sample, cp_isolation=list(_LABELS))
    if (best := matches.best()) is None:
        return None
    equals = {
        name
        for each in matches
        if each.chaos - best.chaos < _SAME_CHAOS
        and best.coherence - each.coherence <= _SAME_COHERENCE
        for name in each.could_be_from_charset
    }
    return next((label for name, label in _LABELS.items() if name in equals), None)
