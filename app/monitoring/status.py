"""The figures that say whether an installation is well. Each function here may wait for a disk."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, select

from app.db.schema import spaces, uploads
from app.maintenance import outcomes
from app.maintenance.key_export import ExportCheck
from app.monitoring import verdicts
from app.monitoring.figures import Disk, Figures, Unknown
from app.monitoring.verdicts import Check
from app.runtime.errors import StrongroomError
from app.store import places
from app.store.store import Store

Reader = Callable[[], Any]


def checks(store: Store) -> list[Check]:
    """A verdict on each figure, with what to do about it."""
    found = {name: read() for name, read in readers(store).items()}
    return verdicts.of(Figures(**found), store.settings)


def readers(store: Store) -> dict[str, Reader]:
    """By the field of `Figures` that each gives. They are apart, since any may hang by itself."""
    settings = store.settings
    found: dict[str, Reader] = {
        "outcomes": partial(store.catalogue.read_now, outcomes.read),
        "stored": partial(store.catalogue.read_now, _stored_bytes),
        "key": ExportCheck(store).state,
        "data_disk": partial(_disk, settings.data),
    }
    if settings.store_url is None:
        found["store_disk"] = partial(_disk, settings.data / "store")
    if settings.backup_to and not settings.backup_to.startswith("s3://"):
        found["backup_disk"] = partial(_backup_disk, Path(settings.backup_to))
    return {name: partial(_or_unknown, read) for name, read in found.items()}


def _or_unknown(read: Reader) -> Any:
    try:
        return read()
    except (OSError, StrongroomError) as error:
        return Unknown(outcomes.about(error))


def _stored_bytes(db: Connection) -> int:
    """A space's use includes the room that is set aside for its unfinished uploads."""
    used = db.scalar(select(func.sum(spaces.c.used))) or 0
    return int(used - (db.scalar(select(func.sum(uploads.c.reserved))) or 0))


def _disk(folder: Path) -> Disk:
    usage = shutil.disk_usage(folder)
    return Disk(usage.free, usage.total, folder.stat().st_dev)


def _backup_disk(folder: Path) -> Disk | None:
    """Without a backup there, the figures might be those of the disk beneath a mount point."""
    return _disk(folder) if places.holds_backup(folder) else None
