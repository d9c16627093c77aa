"""Which of a backup's runs to keep, by the rules that `restic forget` has."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple, Self

from app.runtime.settings import Settings

_PERIODS = ("%Y-%m-%d", "%G-%V", "%Y-%m")
"""Formats that name a time's day, its week from Monday to Sunday, and its month."""


class KeepRules(NamedTuple):
    """For how many days, weeks and months the last run is kept. Those without a run don't count."""

    daily: int = 0
    weekly: int = 0
    monthly: int = 0

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            settings.backup_keep_daily, settings.backup_keep_weekly, settings.backup_keep_monthly
        )

    def as_options(self) -> str:
        """The options with which `strongroom backup` prunes by these rules."""
        options = (f"--keep-{name} {count}" for name, count in self._asdict().items() if count)
        return " ".join(options) or "--prune"

    def kept(self, times: Mapping[str, datetime]) -> set[str]:
        """The runs to keep, of these with their local times. The last one is always among them.

        Runs are ordered by their names, since clocks can step back. A rule that has periods to
        spare keeps the first run too, so that a young backup reaches back as far as it can.
        """
        runs = sorted(times, reverse=True)
        kept = set(runs[:1])
        for count, period in zip(self, _PERIODS, strict=True):
            last_in: dict[str, str] = {}
            for run in runs:
                last_in.setdefault(times[run].strftime(period), run)
            kept.update([*last_in.values(), *runs[-1:]][:count])
        return kept
