"""When the server's own backups are due, and the checks that they need since nobody watches."""

import shutil
from datetime import datetime, time, timedelta
from pathlib import Path

from app.maintenance import inventory, outcomes
from app.maintenance.progress import Progress
from app.maintenance.recovery import backup_place
from app.maintenance.recovery.backup import back_up
from app.maintenance.recovery.keep_rules import KeepRules
from app.runtime.clock import SECOND, as_datetime, now
from app.runtime.errors import StartError
from app.runtime.settings import Settings
from app.store import jobs, places
from app.store.store import Store
from app.vault import rings
from app.vault.vault import Vault

_A_SUNDAY = datetime(2000, 1, 2).date()
_BYTES_A_VERSION = 8192
"""About what a manifest and the ends of blocks take on a disk."""
_MOST_LEFT_FREE = 1 << 30


def is_due(settings: Settings, last_at: int | None, moment: int | None = None) -> bool:
    """Whether a scheduled time has come since the last run. Times that were missed count as one."""
    moment = now() if moment is None else moment
    if last_at is None or last_at > moment + settings.backup_hours * 3600 * SECOND:
        return True  # A clock that was once far ahead delays no backup.
    return _period_of(settings, last_at) < _period_of(settings, moment)


def _period_of(settings: Settings, moment: int) -> int:
    """By the wall clock, so that the time of day stays the same when summer time begins."""
    start = datetime.combine(_A_SUNDAY, time.fromisoformat(settings.backup_at))
    local = as_datetime(moment).astimezone().replace(tzinfo=None)
    return (local - start) // timedelta(hours=settings.backup_hours)


def run(store: Store, progress: Progress) -> jobs.Result:
    place, rules = store.settings.backup_to, KeepRules.of(store.settings)
    assert place is not None
    backup = Vault(backup_place.checked(place, store.settings), store.vault.ring)
    _require_still_there(store, backup, place)
    if isinstance(folder := places.of_backup(place), Path):
        _require_room(store, backup, folder)
    done = back_up(store, place, progress, prune=any(rules), rules=rules, discreet=True)
    if done.problem is not None:
        progress.found(f"problem: {done.problem}")
    return done._asdict()


def _require_still_there(store: Store, backup: Vault, place: str) -> None:
    """In a container or a service's sandbox, an unmounted disk looks like an empty one."""
    had_run = store.catalogue.read_now(lambda db: jobs.last(db, outcomes.backup_job(place)))
    if had_run and not rings.copies(backup.objects):
        raise StartError(
            f"{place} held a backup, and holds none now. If its disk is not mounted, mount it. To "
            "begin a new backup there, run `strongroom backup` once. Nothing was changed."
        )


def _require_room(store: Store, backup: Vault, folder: Path) -> None:
    """Never fill the disk of the system or of the data."""
    nearest = folder if folder.exists() else folder.resolve().parent
    data = store.settings.data
    vital = {each.stat().st_dev for each in (Path("/"), data, data / "store") if each.exists()}
    if nearest.stat().st_dev not in vital:
        return
    present = set(backup.manifest_ids())
    new = (each for each in inventory.each(store.catalogue) if each.id not in present)
    needed, disk = sum(each.size + _BYTES_A_VERSION for each in new), shutil.disk_usage(nearest)
    if needed + min(disk.total // 10, _MOST_LEFT_FREE) > disk.free:
        raise StartError(
            f"{folder} is on the disk of the system or of the data, which this backup would "
            "nearly fill. Mount the backup's disk, or make room. Nothing was changed."
        )
