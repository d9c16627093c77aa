"""When two names of accounts, or of teams, count as the same."""

import unicodedata

_IGNORED = str.maketrans({"\u0131": "i", "\u200c": None, "\u200d": None})
"""Turkish pairs I with a dotless i, where other languages pair it with i. Joiners are invisible."""


def fold(name: str) -> str:
    """Without case, width or ligatures. It takes quadratic time, so limit the length first."""
    if name.isascii():
        return name.strip().lower()
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).casefold())
    return unicodedata.normalize("NFC", folded.translate(_IGNORED).replace("i\u0307", "i")).strip()
