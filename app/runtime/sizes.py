"""Sizes as people type them. GB is 10^9 bytes and GiB is 2^30, in any case of letters."""

import re
from fractions import Fraction

_UNITS = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgtpe", 1)
    for ending, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_LONGEST = 64
_MOST = 2**63 - 1
_EXAMPLES = "Write a size like 10, 500 MB or 2 GiB."


def parse_size(text: str) -> int:
    """Give the size in whole bytes, or raise a `ValueError` that says what is wrong."""
    text = " ".join(text.split())
    found = len(text) <= _LONGEST and re.fullmatch(
        r"([0-9.,](?:[0-9., ]*[0-9])?) ?([A-Za-z]*)", text
    )
    if not found:
        raise ValueError(_EXAMPLES)
    if (unit := _UNITS.get(found[2].lower())) is None:
        raise ValueError(f"{found[2]} is not a unit of size. {_EXAMPLES}")
    size = parse_number(found[1], _EXAMPLES) * unit
    if size.denominator > 1 and (unit == 1 or size < 1):
        raise ValueError(f"{text} is not a whole number of bytes. {_EXAMPLES}")
    if size > _MOST:
        raise ValueError(f"{text} is too large. A size must be under 8 EiB.")
    return int(size)


def parse_number(text: str, advice: str) -> Fraction:
    """A point or a comma may mark the decimals. The other, or a space, may group thousands."""
    if unclear := re.fullmatch(r"([1-9][0-9]{0,2})[.,]([0-9]{3})", text):
        whole, rest = unclear.groups()
        fraction = f"{whole}.{rest}0"
        if rest.endswith("0"):  # Either way it has other than three decimals, and so is clear.
            fraction = fraction.rstrip("0").rstrip(".")
        raise ValueError(f"{text} could mean {whole}{rest} or {fraction}. Write one of those.")
    for mark, separator in (".,", ",.", ". ", ", "):
        grouped = rf"[1-9][0-9]{{0,2}}(?:[{separator}][0-9]{{3}})+"
        if re.fullmatch(rf"(?:{grouped}|[0-9]*)(?:[{mark}][0-9]+)?", text):
            return Fraction(text.replace(separator, "").replace(mark, "."))
    raise ValueError(f"{text} is not a number. {advice}")
