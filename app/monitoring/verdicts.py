"""Judges the figures, and says what to do. deploy/prometheus/alerts.yml has the same limits."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import ByteSize

from app.maintenance.key_export import KeyState
from app.maintenance.outcomes import Outcomes
from app.monitoring.figures import Disk, Figures, Unknown, max_backup_age, max_scrub_age
from app.runtime.clock import SECOND, now
from app.runtime.settings import Settings

Level = Literal["good", "warning", "bad"]

_LOW, _NEARLY_FULL = 0.1, 0.03
"""Shares of a disk that are free."""
_TITLES = {"backup": "Backup", "scrub": "Check for damage", "key": "Master key", "stored": "Stored"}
_IF_LOST = {
    "file": "its file is lost",
    "passphrase": "its passphrase is forgotten",
    "vault": "Vault or its transit key is lost",
}


class Check(NamedTuple):
    name: str
    level: Level
    summary: str
    advice: str = ""

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, self.name.capitalize())


def of(figures: Figures, settings: Settings) -> list[Check]:
    outcomes, key, stored = figures.outcomes, figures.key, figures.stored
    if isinstance(outcomes, Unknown):
        found = [_unknown("backup", outcomes), _unknown("scrub", outcomes)]
    else:
        found = [_backup(outcomes, settings), _scrub(outcomes, settings)]
    found.append(_unknown("key", key) if isinstance(key, Unknown) else _key(key))
    found += _disks(figures)
    if isinstance(stored, Unknown):
        return [*found, _unknown("stored", stored)]
    return [*found, Check("stored", "good", f"{_size(stored)}, with old versions and the trash.")]


def _unknown(name: str, unknown: Unknown) -> Check:
    return Check(name, "warning", "This can't be read now.", unknown.reason)


def _backup(outcomes: Outcomes, settings: Settings) -> Check:
    good_at, is_scheduled = outcomes.good_backup_at, settings.backup_to and settings.backup_hours
    summary = f"The last good one was {_ago(good_at)}." if good_at else "None has been made."
    is_overdue = _is_older(good_at, max_backup_age(settings))
    if outcomes.backup_problem:
        advice = f"The last attempt: {outcomes.backup_problem}"
        return Check("backup", "bad" if is_overdue else "warning", summary, advice)
    if not is_overdue:
        return Check("backup", "good", summary)
    if not is_scheduled:
        advice = "Set STRONGROOM_BACKUP_TO for nightly backups, or run `strongroom backup PLACE`."
        return Check("backup", "warning", summary, advice)
    if good_at is None:
        return Check("backup", "warning", summary, "A running server makes the first one at once.")
    return Check("backup", "bad", summary, "One is overdue. Look for the cause in the log.")


def _scrub(outcomes: Outcomes, settings: Settings) -> Check:
    good_at, last = outcomes.good_scrub_at, outcomes.scrub
    summary = f"The last good scrub was {_ago(good_at)}." if good_at else "No scrub has passed yet."
    if last is not None and last.result.get("damaged"):
        advice = (
            f"The scrub of {_ago(last.finished_at)} found damage. Name and mend it with "
            "`strongroom scrub --repair-from BACKUP`."
        )
        return Check("scrub", "bad", summary, advice)
    if _is_older(good_at, max_scrub_age(settings)):
        comes = good_at is None and settings.scrub_days
        advice = "A server begins one soon after its start." if comes else "Run `strongroom scrub`."
        return Check("scrub", "warning", summary, advice)
    return Check("scrub", "good", summary)


def _key(key: KeyState) -> Check:
    if key.exported_at is not None:
        return Check("key", "good", f"It was exported {_ago(key.exported_at)}.")
    summary = "It has never been exported."
    if key.was_changed:
        summary = "It has been changed since it was last exported."
    advice = (
        f"If {_IF_LOST.get(key.source, 'it is lost')}, every file and every backup is lost too. "
        "Run `strongroom key export FILE`, and keep that file apart from the data and its backups."
    )
    return Check("key", "warning", summary, advice)


def _disks(figures: Figures) -> Iterator[Check]:
    store = figures.store_disk
    for place, disk in figures.disks.items():
        name = f"{place} disk"
        if isinstance(disk, Unknown):
            yield _unknown(name, disk)
        elif place != "store" or not _are_one(disk, figures.data_disk):
            summary = f"{_size(disk.free)} free of {_size(disk.size)}."
            if disk.free < _LOW * disk.size:
                level: Level = "bad" if disk.free < _NEARLY_FULL * disk.size else "warning"
                remedy = "Keep fewer runs" if place == "backup" else "Empty the trash"
                yield Check(name, level, summary, f"{remedy}, or give it more room.")
            elif place == "backup" and _are_one(disk, store):
                advice = "This is the store's own disk, so one failure would take both."
                yield Check(name, "warning", summary, advice)
            else:
                yield Check(name, "good", summary)


def _are_one(disk: Disk, other: Disk | Unknown | None) -> bool:
    return isinstance(other, Disk) and disk.device == other.device


def _is_older(moment: int | None, seconds: float) -> bool:
    """A time that a wrong clock put far ahead must not pass for a recent one until it comes."""
    return moment is None or abs(now() - moment) > seconds * SECOND


def _ago(moment: int) -> str:
    seconds = (now() - moment) // SECOND
    for unit, length, least in (("day", 86400, 2), ("hour", 3600, 1), ("minute", 60, 1)):
        if (count := abs(seconds) // length) >= least:
            when = "ago" if seconds > 0 else "in the future, by this server's clock"
            return f"{count} {unit}{'s' * (count > 1)} {when}"
    return "a moment ago"


def _size(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")
