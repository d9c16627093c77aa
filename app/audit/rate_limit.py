"""How much of the log those without an account may fill.

Each link has its own ration, and so have guesses at a password, so that a flood of one kind can't
hide the others.
"""

import time
from typing import NamedTuple

from app.audit.events import Event


class Bucket(NamedTuple):
    at_once: int
    per_second: float


_LINK = Bucket(30_000, 0.2)
"""At once: a drop link's 10,000 files, by tus."""
_OTHER = Bucket(2000, 0.1)
_UNIT = 650
"""An event that weighs more counts for several."""


class AuditRateLimit:
    def __init__(self) -> None:
        self._full_at: dict[str, float] = {}

    def allow(self, event: Event, *, is_part: bool = False) -> bool:
        """The files of a link's zips are counted apart, so that they can't hide its requests."""
        guess = event.account is not None and event.status == 401
        key = event.link_id or ("guesses" if guess else "the rest")
        key += " parts" * is_part
        ration, moment = _LINK if event.link_id else _OTHER, time.monotonic()
        cost = (1 + event.weight // _UNIT) / ration.per_second
        full_at = max(self._full_at.get(key, moment), moment) + cost
        if full_at - moment > ration.at_once / ration.per_second:
            return False
        self._full_at[key] = full_at
        return True

    def forget_the_full(self) -> None:
        moment = time.monotonic()
        self._full_at = {key: at for key, at in self._full_at.items() if at > moment}
