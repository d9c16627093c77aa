"""Limits the events of anonymous callers, so that they can't fill the disk.

Each link has its own token bucket, and so have wrong passwords, so that a flood of one kind can't
hide the others.
"""

import time
from typing import NamedTuple

from app.audit.events import Event


class Bucket(NamedTuple):
    burst: int
    per_second: float


_LINK = Bucket(30_000, 0.2)
"""The burst fits a drop link's 10,000 files, by tus."""
_OTHER = Bucket(2000, 0.1)
_UNIT = 650
"""An event that weighs more counts for several."""


class AuditRateLimit:
    def __init__(self) -> None:
        self._full_at: dict[str, float] = {}

    def allow(self, event: Event, *, is_part: bool = False) -> bool:
        """The files of a link's zips are counted apart, so that they can't hide its requests."""
        guess = event.account is not None and event.status == 401
        key = event.link_id or ("guesses" if guess else "other")
        key += " parts" * is_part
        bucket, moment = _LINK if event.link_id else _OTHER, time.monotonic()
        cost = (1 + event.weight // _UNIT) / bucket.per_second
        full_at = max(self._full_at.get(key, moment), moment) + cost
        if full_at - moment > bucket.burst / bucket.per_second:
            return False
        self._full_at[key] = full_at
        return True

    def drop_full_buckets(self) -> None:
        moment = time.monotonic()
        self._full_at = {key: at for key, at in self._full_at.items() if at > moment}
