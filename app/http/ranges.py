"""The Range header of RFC 9110, section 14."""

import re

from app.runtime.errors import RangeError

_RANGE = re.compile(r"([0-9]{0,40})-([0-9]{0,40})")
_MOST_RANGES = 32


def parse(header: str, size: int) -> list[tuple[int, int]] | None:
    """The (start, stop) of each part to send, or None where the whole is to be sent instead."""
    unit, _, rest = header.partition("=")
    specs = [spec.strip() for spec in rest.split(",") if spec.strip()]
    if unit.strip().lower() != "bytes" or not 0 < len(specs) <= _MOST_RANGES:
        return None
    parts = []
    for spec in specs:
        match = _RANGE.fullmatch(spec)
        if match is None or spec == "-":
            return None
        first, last = match.groups()
        if not first:
            if int(last) and not size:
                return None  # Satisfiable, but no Content-Range can say "nothing".
            start, stop = max(size - int(last), 0), size
        elif last and int(last) < int(first):
            return None
        else:
            start, stop = int(first), min(int(last) + 1, size) if last else size
        if start < stop:
            parts.append((start, stop))
    if not parts:
        raise RangeError(f"The file has {size} bytes.", {"Content-Range": f"bytes */{size}"})
    # Overlapping ranges could ask for the file many times over.
    return parts if sum(stop - start for start, stop in parts) <= size else None
