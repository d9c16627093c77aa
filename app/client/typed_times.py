"""Reads a moment as a person types it: a span, a date, or a date and time.

A time with no zone is this machine's.
"""

import re
from datetime import UTC, date, datetime, time, timedelta

from app.client.errors import ClientError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SPELLINGS = {
    spelling: unit
    for letter, unit in _UNITS.items()
    for spelling in (letter, unit, unit.removesuffix("s"))
} | {"min": "minutes"}


def ahead(text: str, option: str) -> datetime:
    """A span counts from now, and a date lasts to its end."""
    return _parse(text, option, 1, time.max)


def back(text: str, option: str) -> datetime:
    """A span counts back from now, and a date is its start."""
    moment = _parse(text.strip().removesuffix(" ago"), option, -1, time.min)
    if moment > datetime.now(UTC):
        raise ClientError("usage", f"{option}: That time is still to come.")
    return moment


def _parse(text: str, option: str, direction: int, time_of_day: time) -> datetime:
    text = text.strip()
    try:
        # A capital M could be meant as months.
        if span := re.fullmatch(r"([0-9]+) *(?!M\Z)([A-Za-z]+)", text):
            length = timedelta(**{_SPELLINGS[span[2].lower()]: int(span[1])})
            return datetime.now(UTC) + direction * length
        if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
            return datetime.combine(date.fromisoformat(text), time_of_day).astimezone(UTC)
        return datetime.fromisoformat(text.upper()).astimezone(UTC)
    except (KeyError, ValueError, OverflowError):
        advice = "Write a span like 30m, 12h, 7d or 2w, a date like 2031-05-17, or a date and time."
        raise ClientError("usage", f"{option}: {advice}") from None
