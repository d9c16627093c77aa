"""Opens a store, or makes a new one, and refuses whenever its parts don't belong together.

A new store is made in the order master key, key ring, catalogue, so that a start that was cut short
at any point can be finished by the next. Every refusal comes before anything is written.
"""

import contextlib
import shutil
import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select

from app.errors import DiskFullError, StartError, UnavailableError
from app.settings import Settings
from app.storage import reserve as ballast
from app.storage.catalogue import Catalogue
from app.storage.migrate import migrate
from app.storage.reserve import Reserve
from app.storage.schema import stores
from app.storage.store import Store
from app.vault import durable, key_file, vault
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing, NewerRingError, RingFormatError
from app.vault.objects import FolderStore

_CATALOGUE = "catalogue.sqlite3"
_RESTORE = "Delete its -wal and -shm files, and restore it from a backup."

OnNewStore = Callable[[Settings, bool], None]
"""Told of a new store, and of whether its master key is new too."""


def open_store(settings: Settings, on_new_store: OnNewStore | None = None) -> Store:
    """Open the store. An empty folder becomes a new store only if `on_new_store` is given."""
    data = settings.data
    if sqlite3.sqlite_version_info < (3, 37):
        raise StartError(
            f"This Python has SQLite {sqlite3.sqlite_version}. It takes 3.37 or later."
        )
    if settings.master_key_file.resolve().is_relative_to(data.resolve()):
        raise StartError(
            f"The master key file must be outside the data folder {data}: whoever got a copy of "
            "the folder could read it all. Choose another place with --master-key-file."
        )
    if on_new_store is None and not data.is_dir():
        raise _no_store(data)
    try:
        durable.make_folder(data)
        with durable.locked(data):
            return _open_locked(settings, on_new_store)
    except OSError as error:
        raise StartError(f"Can't use {error.filename or data}: {error.strerror}.") from error
    except UnavailableError as error:
        raise StartError(
            f"{error} If {data / _CATALOGUE} is damaged: {_RESTORE} The store is untouched."
        ) from error


def _open_locked(settings: Settings, on_new_store: OnNewStore | None) -> Store:
    objects = FolderStore(settings.data / "store")
    path = settings.data / _CATALOGUE
    reserve = Reserve(settings.data / "reserve")

    sealed_ring = vault.newest_ring(objects)
    if sealed_ring is None:
        if vault.holds_files(objects) or path.exists():
            raise StartError(
                f"The key ring is missing from {objects.root / 'rings'}, though this store has "
                "been used. Check that its disk is mounted, or restore that folder from a backup."
            )
        if on_new_store is None:
            raise _no_store(settings.data)
        sealed_ring = _create(settings, objects, on_new_store)
    ring = _unlock(sealed_ring, settings)

    if not path.exists():
        _require_empty(objects, path)
        path.touch(0o600)
    if shutil.disk_usage(settings.data).free < ballast.SIZE // 4:
        reserve.release()  # SQLite needs a little room even to read.
    log = path.with_name(f"{path.name}-wal")
    after_a_crash = on_new_store is not None and log.exists() and log.stat().st_size > 0
    catalogue = Catalogue(path, reserve)
    try:
        if after_a_crash:
            catalogue.read_now(_check_pages)
        catalogue.write_now(partial(_adopt, ring.store_id, objects, path))
        durable.sync_folder(settings.data)
        with contextlib.suppress(DiskFullError):
            reserve.hold()
    except BaseException:
        catalogue.close()
        raise
    return Store(settings, vault.Vault(objects, ring), catalogue, reserve)


def _create(settings: Settings, objects: FolderStore, on_new_store: OnNewStore) -> bytes:
    key_is_new = key_file.create_if_absent(settings.master_key_file)
    sealed = KeyRing.generate().seal(key_file.read(settings.master_key_file))
    durable.make_folder(objects.root)
    vault.put_ring(objects, 1, sealed)
    on_new_store(settings, key_is_new)
    return sealed


def _unlock(sealed_ring: bytes, settings: Settings) -> KeyRing:
    key_path, data = settings.master_key_file, settings.data
    if not key_path.exists():
        raise StartError(
            f"The master key file {key_path} is missing, and the store in {data} can't be opened "
            "without it. Put your copy there, or name it with --master-key-file. "
            "Nothing was changed."
        )
    try:
        return KeyRing.unseal(sealed_ring, key_file.read(key_path))
    except EnvelopeError:
        raise StartError(
            f"The master key in {key_path} is the wrong key for the store in {data} (or its key "
            "ring is damaged). Name the store's own key with --master-key-file. "
            "Nothing was changed."
        ) from None
    except NewerRingError:
        raise StartError(f"A newer release of Strongroom wrote {data}. Upgrade.") from None
    except RingFormatError:
        raise StartError(
            f"The key ring in {data / 'store' / 'rings'} is damaged. Restore it from a backup."
        ) from None


def _adopt(store_id: bytes, objects: FolderStore, path: Path, db: Connection) -> None:
    """Check that the catalogue is this store's, or make it so if both are empty."""
    described = db.scalar(select(stores.c.id)) if inspect(db).has_table(stores.name) else None
    if described is None:
        _require_empty(objects, path)
    elif described != store_id:
        raise StartError(
            f"The catalogue {path} belongs to another store than {objects.root}. "
            "Put the matching pair together. Nothing was changed."
        )
    migrate(db)
    if described is None:
        db.execute(insert(stores).values(id=store_id))


def _check_pages(db: Connection) -> None:
    """SQLite replays a leftover log onto whatever file is beside it, even a restored backup."""
    if db.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
        raise UnavailableError("The catalogue fails its integrity check.")


def _require_empty(objects: FolderStore, path: Path) -> None:
    if vault.holds_files(objects):
        raise StartError(
            f"The catalogue {path} is missing or empty, but the store beside it holds files. "
            f"{_RESTORE} An old one makes nothing be deleted. Nothing was changed."
        )


def _no_store(data: Path) -> StartError:
    return StartError(
        f"There is no store in {data}. Name one with --data, or make one with `strongroom serve` "
        "or `strongroom user add`."
    )
