"""Checks again, while a request lasts, that its caller still has the right to make it.

Otherwise a slow upload or download would outlast a revocation for as long as its client liked.
"""

from collections.abc import Awaitable, Callable
from time import monotonic

from fastapi import Request

from app.runtime.errors import UnavailableError

SCOPE_KEY = "strongroom.rechecks"

_EVERY_SECONDS = 1
_OUTAGE_SECONDS = 60
"""How long a transfer goes on while the catalogue is down. Nothing can be revoked meanwhile."""

Check = Callable[[], Awaitable[object]]
"""Raises once the right has ended."""


def add(request: Request, check: Check) -> None:
    request.scope[SCOPE_KEY].checks.append(check)


class Rechecks:
    __slots__ = ("_passed_at", "_tried_at", "checks")

    def __init__(self) -> None:
        self.checks: list[Check] = []
        self._tried_at = self._passed_at = monotonic()

    @property
    def are_due(self) -> bool:
        return monotonic() - self._tried_at >= _EVERY_SECONDS

    async def run(self) -> None:
        self._tried_at = monotonic()
        try:
            for check in self.checks:
                await check()
        except UnavailableError:
            if monotonic() - self._passed_at > _OUTAGE_SECONDS:
                raise
        else:
            self._passed_at = monotonic()
        self._tried_at = monotonic()
