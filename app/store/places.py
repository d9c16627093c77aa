"""Refuses a place where a store, a backup or a key would be lost, or would do harm."""

import contextlib
import os
import pwd
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from app.runtime import locations
from app.runtime.errors import StartError
from app.runtime.settings import Settings
from app.vault import durable, mounts
from app.vault.mount_guard import RINGS_FOLDER
from app.vault.mounts import Lifetime

CATALOGUE = "catalogue.sqlite3"
_RINGS = Path("store", RINGS_FOLDER)
_HOW_IT_IS_LOST = {
    Lifetime.MEMORY: "in memory (a {kind} at {point}), and be lost at the next restart",
    Lifetime.CONTAINER: "in the container's own layer, and be lost with the container",
}


def local(place: str | Path) -> Path:
    try:
        return locations.local(place)
    except ValueError as error:
        raise StartError(str(error)) from None


def of_backup(place: str) -> str | Path:
    """A bucket's address, or a folder."""
    try:
        return locations.of_backup(place)
    except ValueError as error:
        raise StartError(str(error)) from None


def is_data_folder(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (CATALOGUE, "reserve", "store.moved"))


def holds_backup(folder: Path) -> bool:
    return (folder / _RINGS).is_dir() and not is_data_folder(folder)


def require_usable_data(settings: Settings) -> None:
    """Refuse a data folder of another user's, or whose disk is unmounted, before any write."""
    data = settings.data
    require_own(data)
    used = {data / CATALOGUE: settings.database_url, data / _RINGS: settings.store_url}
    for path in (path for path, elsewhere in used.items() if elsewhere is None):
        require_still_mounted(path, _mounts_of_data(settings))
        if not path.exists() and not (data / _RINGS).exists():
            require_mounted(path.parent)


def note_mounts_of_data(settings: Settings) -> None:
    """Note the data's mount points beside the key, which is still there when their disk is not."""
    if settings.store_url is None:
        note_mount(settings.data / _RINGS, _mounts_of_data(settings))
    if settings.database_url is None:
        note_mount(settings.data, _mounts_of_data(settings))


def _mounts_of_data(settings: Settings) -> Path:
    return Path(f"{settings.master_key_file}.mounts")


def require_mounted(path: Path) -> None:
    if point := mounts.absent_above(path):
        raise StartError(
            f"No disk is mounted at {point}, so {path} would lie on the disk beneath. Mount it, or "
            "choose a place that is no mount point. Nothing was changed."
        )


def require_still_mounted(path: Path, notes: Path) -> None:
    path, present = path.resolve(), mounts.of(path).point
    for point in _noted(notes):
        if path.is_relative_to(point) and present in point.parents:
            raise StartError(
                f"No disk is mounted at {point}, where there was one before. Mount it. If it has "
                f"gone for good, delete its line from {notes}. Nothing was changed."
            )


def note_mount(path: Path, notes: Path) -> None:
    """Note a mount point for `require_still_mounted`, unless the notes would lie on that disk."""
    mount = mounts.of(path)
    is_apart = not notes.resolve().is_relative_to(mount.point)
    if mount.lifetime == Lifetime.DISK and is_apart and mount.point not in _noted(notes):
        with contextlib.suppress(OSError):
            durable.make_folder(notes.parent)
            with notes.open("ab") as file:
                file.write(bytes(mount.point) + b"\n")


def _noted(notes: Path) -> list[Path]:
    lines = notes.read_bytes().splitlines() if os.access(notes, os.R_OK) else []
    return [Path(os.fsdecode(line)) for line in lines if line.startswith(b"/")]


def require_own(folder: Path) -> None:
    """Refuse another user's folder, since its owner could not read the private files we make."""
    parts = [folder / CATALOGUE, folder / _RINGS, folder / "reserve"]
    part = next((each for each in parts if each.exists()), None)
    if part is None and (os.geteuid() or not folder.is_dir()):
        return
    if (owner := (part or folder).stat().st_uid) == os.geteuid():
        return
    with contextlib.suppress(PermissionError), tempfile.TemporaryFile(dir=folder) as probe:
        if os.fstat(probe.fileno()).st_uid == owner:
            return  # The mount gives every file one owner, as FAT's and SMB's do.
    try:
        name = pwd.getpwuid(owner).pw_name
    except KeyError:
        name = f"'#{owner}'"
    raise StartError(
        f"{folder} belongs to the user {name}, who could not use the files that this command "
        f"makes. Run it as that user: sudo -u {name} strongroom ... Nothing was changed."
    )


def require_lasting(path: Path, settings: Settings, advice: str) -> None:
    """Refuse a place that the store would outlast.

    A trial may still lie wholly in memory, or in a container.
    """
    mount = mounts.of(path)
    if mount.lifetime < _lifetime_of_store(settings):
        fate = _HOW_IT_IS_LOST[mount.lifetime].format(**mount._asdict())
        raise StartError(f"{path} would lie {fate}. {advice} Nothing was changed.")


def _lifetime_of_store(settings: Settings) -> Lifetime:
    """A bucket on loopback is taken to go with the machine, or the container, that we are in."""
    if settings.store_url is None:
        return mounts.of(settings.data / _RINGS).lifetime
    if urlsplit(settings.s3_endpoint or "").hostname in ("localhost", "127.0.0.1", "::1"):
        return mounts.of(settings.data).lifetime
    return Lifetime.DISK


def require_fit_for_key(file: Path, settings: Settings) -> None:
    """Refuse a place where a new key file would be lost, or would lie with a store or backup."""
    require_mounted(file)
    advice = (
        f"The store would outlast its key. Mount a volume at {file.parent} (with Docker: "
        f"-v keys:{file.parent}), or choose a file on a disk."
    )
    require_lasting(file, settings, advice)
    for folder in file.resolve().parents:
        if os.access(folder / _RINGS, os.F_OK):
            raise StartError(
                f"{folder} holds a store or a backup, and whoever got a copy of it with the key "
                "could read it all. Choose another place for the key."
            )
