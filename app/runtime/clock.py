"""Moments: whole microseconds since 1970."""

import time
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> int:
    return time.time_ns() // 1000


def as_moment(when: datetime) -> int:
    return (when - _EPOCH) // timedelta.resolution


def as_datetime(moment: int) -> datetime:
    return _EPOCH + timedelta(0, 0, moment)
