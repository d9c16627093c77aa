"""Chooses the database and the object store that the settings name. Nothing is touched yet."""

from pathlib import Path

from app.db.database import Database
from app.db.sqlite import Sqlite
from app.runtime.settings import Settings
from app.store import places
from app.vault.folder import FolderStore
from app.vault.objects import ObjectStore

CATALOGUE = places.CATALOGUE


def database(settings: Settings, *, read_only: bool = False) -> Database:
    """`read_only` keeps SQLite from changing its files, as it may do even when it only reads."""
    if settings.database_url is None:
        return Sqlite(settings.data / CATALOGUE, read_only=read_only)
    from app.db.postgres import Postgres

    return Postgres(settings.database_url.get_secret_value(), settings)


def objects(settings: Settings) -> ObjectStore:
    return objects_at(settings.store_url or settings.data, settings)


def objects_at(
    place: str | Path, settings: Settings, variables: str = "STRONGROOM_S3"
) -> ObjectStore:
    """The store in a data folder or a backup's, or at an s3:// address."""
    if isinstance(found := places.of_backup(str(place)), Path):
        return FolderStore(found / "store")
    from app.vault.bucket import BucketStore

    return BucketStore(found, settings, variables)


def make_place(store: ObjectStore) -> None:
    if isinstance(store, FolderStore):
        store.make()
