"""Where a backup may be written, and how its place is reached."""

from pathlib import Path

from app.runtime.errors import StartError
from app.runtime.settings import Settings
from app.store import backends, places
from app.vault import mounts
from app.vault.objects import ObjectStore


def canonical(place: str, settings: Settings) -> str:
    """The place, spelt as STRONGROOM_BACKUP_TO is if the two are one."""
    found, own = places.of_backup(place), settings.backup_to
    if own and isinstance(found, Path) and found.resolve() == Path(own).resolve():
        return own
    return str(found)


def checked(place: str, settings: Settings) -> ObjectStore:
    """Give the backup's object store, or refuse an unsafe place. No object is written."""
    found = places.of_backup(place)
    if isinstance(found, Path):
        _require_apart_from_data(found.resolve(), settings)
        _require_apart_from_key(found.resolve(), settings)
        _require_sound_disk(found, settings)
    elif f"{found}/".startswith(f"{settings.store_url}/"):
        raise StartError("A backup must lie outside the store.")
    return objects_at(place, settings)


def objects_at(place: str, settings: Settings) -> ObjectStore:
    """A bucket is reached by the backup's own S3 settings, where there are any."""
    own: dict[str, object] = {}
    if settings.backup_s3_endpoint or settings.backup_s3_region:
        own["s3_region"] = settings.backup_s3_region
    if settings.backup_s3_endpoint:
        own |= {"s3_endpoint": settings.backup_s3_endpoint, "s3_addressing": None}
    if settings.backup_s3_access_key:
        own["s3_use_role"] = False
        own["s3_access_key"] = settings.backup_s3_access_key
        own["s3_secret_key"] = settings.backup_s3_secret_key
        own["s3_secret_key_file"] = settings.backup_s3_secret_key_file
    variables = "STRONGROOM_S3" if settings.s3_access_key and not own else "STRONGROOM_BACKUP_S3"
    return backends.objects_at(place, settings.model_copy(update=own), variables)


def _require_apart_from_data(folder: Path, settings: Settings) -> None:
    own = settings.data / "store"
    if (own.exists() and (folder / "store").exists() and own.samefile(folder / "store")) or (
        folder.is_relative_to(own.resolve())
    ):
        raise StartError("A backup must lie outside the store.")
    if (
        folder.is_relative_to(settings.data.resolve())
        or settings.data.resolve().is_relative_to(folder / "store")
        or places.is_data_folder(folder)
    ):
        raise StartError("A backup must lie outside the data folder, and be none itself.")


def _require_apart_from_key(folder: Path, settings: Settings) -> None:
    files = (settings.master_key_file, settings.master_passphrase_file, settings.vault_token_file)
    for file in (file for file in files if file is not None and file.exists()):
        for keys in (file.parent.resolve(), file.resolve().parent):
            is_inside = folder.is_relative_to(keys) and mounts.of(folder) == mounts.of(keys)
            if is_inside or keys.is_relative_to(folder):
                raise StartError(
                    f"A backup must not share a folder with the master key ({file}): whoever got "
                    f"a copy of both could read it all. Choose a place apart from {keys}."
                )


def _require_sound_disk(folder: Path, settings: Settings) -> None:
    store, notes = folder / "store", settings.data / "backups.mounts"
    places.require_still_mounted(store, notes)
    places.require_mounted(store)
    if not folder.resolve().parent.is_dir():
        raise StartError(
            f"There is no folder {folder.resolve().parent}. If it is on another disk, mount that. "
            "Otherwise make it first. Nothing was changed."
        )
    advice = "Choose a folder on a mounted disk or volume, or s3://bucket/prefix."
    places.require_lasting(store, settings, advice)
    if store.exists():
        places.require_own(folder)
    places.note_mount(store, notes)
