"""Figures, written for people."""

import math


def figure(value: float) -> str:
    """Three digits that count, and no exponent."""
    places = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{value:,.{max(places, 0)}f}"


def size(length: float) -> str:
    power = min(max(math.floor(math.log2(max(length, 1)) / 10), 0), 4)
    return f"{_short(length / 1024**power)} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def duration(seconds: float) -> str:
    for unit, length in (("h", 3600), ("s", 1), ("ms", 1e-3)):
        if seconds >= length * (10 if unit == "h" else 1):
            return f"{_short(seconds / length)} {unit}"
    return f"{_short(seconds * 1e6)} µs"


def megabytes(rate: float) -> str:
    return figure(rate / 1e6)


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def _short(value: float) -> str:
    text = figure(value)
    return text.rstrip("0").rstrip(".") if "." in text else text
