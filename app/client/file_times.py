"""Compares modification times, allowing for what a disk does to them.

No call tells a disk's precision, so it is read from the time itself: one that is a whole number of
ticks may have been rounded to it.
"""

from app.client.replies import SECOND

_FAT_TICK = 2 * SECOND
_TICKS = (_FAT_TICK, SECOND, SECOND // 100)
"""FAT, archives and older file systems, and exFAT."""
_SERVER_TICK = 1000
_ZONE_STEP, _WIDEST_ZONES = 15 * 60 * SECOND, 26 * 3600 * SECOND


def compare(local_ns: int, other_ns: int) -> int:
    """Positive if the local time is the later one, negative if the earlier, else 0."""
    tick = next((tick for tick in _TICKS if local_ns % tick == 0), None)
    if tick is None:
        return local_ns // _SERVER_TICK - other_ns // _SERVER_TICK
    return 0 if abs(local_ns - other_ns) < tick else local_ns - other_ns


def could_be(local_ns: int, other_ns: int) -> bool:
    """Also if they are a time zone apart: FAT keeps local time, so summer time moves them all."""
    shift = round((local_ns - other_ns) / _ZONE_STEP) * _ZONE_STEP
    if local_ns % _FAT_TICK or abs(shift) > _WIDEST_ZONES:
        shift = 0
    return compare(local_ns, other_ns + shift) == 0
