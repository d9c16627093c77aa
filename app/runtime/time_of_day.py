"""Times of day as people type them."""

import re


def parse(text: str) -> str:
    """Give `HH:MM` on the 24-hour clock, or raise a `ValueError` that says what is accepted."""
    pattern = r"([0-9]{1,2})(?:[:.]([0-5][0-9])(?::00)?)? *(?:([ap])\.?m\.?)?"
    if found := re.fullmatch(pattern, text.strip().lower()):
        hour, minute, half = int(found[1]), found[2] or "00", found[3]
        if half is None and hour < 24:
            return f"{hour:02}:{minute}"
        if half is not None and 1 <= hour <= 12:
            return f"{hour % 12 + 12 * (half == 'p'):02}:{minute}"
    raise ValueError("Write a time of day like 03:00, 23:30 or 3am.")
