"""Spans of time as people type them: 30, 30s, 2 min, 1,5 h, 1h30m, 4 weeks."""

import re

from app.runtime.sizes import parse_number

SECOND, HOUR, DAY = 1, 3600, 86400

_UNITS = {
    name: seconds
    for names, seconds in (
        ("s sec secs second seconds", SECOND),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", HOUR),
        ("d day days", DAY),
        ("w week weeks", 7 * DAY),
        ("y year years", 365 * DAY),
    )
    for name in names.split()
}
_PART = r"([0-9.,]+) ?([a-z]+) ?"
_LONGEST = 64


def parse_duration(text: str, unit: int) -> float:
    """The span in `unit`s, which is also what a bare number counts. Raises `ValueError`."""
    text = " ".join(text.lower().split())
    plural = {SECOND: "seconds", HOUR: "hours", DAY: "days"}[unit]
    advice = f"Write a number of {plural}, or a number and its unit, like 90s, 2 hours or 4 weeks."
    if len(text) > _LONGEST:
        raise ValueError(advice)
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?e[+-]?[0-9]+", text):  # As a program writes a number.
        return float(text)
    if re.fullmatch(r"[0-9.,]+", text):
        return float(parse_number(text, advice))
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(advice)
    parts = re.findall(_PART, text)
    for _, name in parts:
        if name not in _UNITS:
            raise ValueError(f"{name} is not a unit that is known here. {advice}")
        if name == "m" and unit == DAY:  # Whoever means six months must not lose the trash today.
            raise ValueError("m could mean minutes or months. Write a number of days.")
    seconds = sum(parse_number(number, advice) * _UNITS[name] for number, name in parts)
    return float(seconds / unit)
