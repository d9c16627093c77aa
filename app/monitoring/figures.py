"""What the admin page, `/metrics` and `strongroom doctor` are told of an installation."""

from typing import NamedTuple

from app.maintenance.key_export import KeyState
from app.maintenance.outcomes import Outcomes
from app.runtime.settings import Settings

_HOUR = 3600
_DAY = 24 * _HOUR


class Unknown(NamedTuple):
    reason: str


class Disk(NamedTuple):
    free: int
    size: int
    device: int


class Figures(NamedTuple):
    outcomes: Outcomes | Unknown
    stored: int | Unknown
    """The bytes of all files, with their old versions and the trash."""
    key: KeyState | Unknown
    data_disk: Disk | Unknown
    store_disk: Disk | Unknown | None = None
    backup_disk: Disk | Unknown | None = None

    @property
    def disks(self) -> dict[str, Disk | Unknown]:
        disks = {"data": self.data_disk, "store": self.store_disk, "backup": self.backup_disk}
        return {place: disk for place, disk in disks.items() if disk is not None}


def max_backup_age(settings: Settings) -> float:
    """In seconds. Backups that the server doesn't schedule are expected once a week."""
    return _with_slack(settings.backup_hours * _HOUR if settings.backup_to else 0, 7 * _DAY)


def max_scrub_age(settings: Settings) -> float:
    return _with_slack(settings.scrub_days * _DAY, 30 * _DAY)


def _with_slack(interval: float, otherwise: float) -> float:
    return max(1.5 * (interval or otherwise), _HOUR)
