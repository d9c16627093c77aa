"""Opens a store, or makes a new one, and refuses whenever its parts don't belong together.

A new store is made in the order master key, key ring, catalogue, so that a start that was cut short
at any point can be finished by the next. Every refusal comes before anything is written.
"""

import contextlib
import logging
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select

from app.db import locks, migrate, reserve
from app.db.catalogue import Catalogue
from app.db.locks import InUseError, Lock
from app.db.schema import stores
from app.db.sqlite import Sqlite
from app.maintenance import replay
from app.runtime.errors import DiskFullError, StartError, UnavailableError
from app.runtime.settings import Settings
from app.store import backends, places, revocation_records, snapshots
from app.store.store import Store
from app.vault import durable, master, rings
from app.vault.keyring import KeyRing
from app.vault.master import Unlocked
from app.vault.objects import ObjectStore
from app.vault.vault import Vault, holds_files

log = logging.getLogger(__name__)

MOVED = {"database_url": "catalogue.moved", "store_url": "store.moved"}
"""Marker files.

Each says that the data folder's copy is stale, and that its setting names the live one.
"""

_RESTORE = "Move it aside with its -wal and -shm files, and run `strongroom rebuild`."

OnNewStore = Callable[[str, str], None]
"""Called with a new store's place, and with a message about its master key."""


def open_store(
    settings: Settings,
    on_new_store: OnNewStore | None = None,
    ring: KeyRing | None = None,
    *,
    is_old_copy: bool = False,
) -> Store:
    """Open the store. An empty place becomes a new store only if `on_new_store` is given.

    With `ring`, no master key is needed. `is_old_copy` is the operator's word that they have put
    the catalogue back. It may then have no seals, and the caller replays the revocations.
    """
    if on_new_store is None and not settings.store_url and not settings.data.is_dir():
        raise _no_store(str(settings.data))
    with starting(settings) as (objects, catalogue):
        unlocked = None
        if ring is None:
            unlocked = _unlock(settings, objects, catalogue, on_new_store)
            ring = unlocked.ring
        vault, is_server = Vault(objects, ring), on_new_store is not None
        _prepare(settings, vault, catalogue, is_server=is_server, trust_unsealed=is_old_copy)
        if unlocked is not None:
            _renew_ring(vault, catalogue, unlocked)
        if not is_old_copy:
            _replay_revocations(vault, catalogue, is_server=is_server)
        return Store(settings, vault, catalogue)


@contextlib.contextmanager
def starting(settings: Settings) -> Iterator[tuple[ObjectStore, Catalogue]]:
    """Keep every other start waiting. The catalogue is closed only on a failure."""
    data = settings.data
    require_apart(settings.master_key_file, settings)
    try:
        require_not_moved(settings)
        places.require_usable_data(settings)
        durable.make_folder(data)
        objects, catalogue = backends.objects(settings), Catalogue(backends.database(settings))
        try:
            catalogue.database.require_fit(to_migrate=False)
            is_local = settings.database_url is None
            with durable.locked(data) if is_local else catalogue.locks.wait_for("start"):
                yield objects, catalogue
                places.note_mounts_of_data(settings)
        except BaseException:
            catalogue.close()
            raise
    except OSError as error:
        raise StartError(f"Can't use {error.filename or data}: {error.strerror}.") from error
    except UnavailableError as error:
        is_sqlite = settings.database_url is None and "catalogue" in error.detail
        advice = f" If {data / backends.CATALOGUE} is damaged: {_RESTORE}" * is_sqlite
        raise StartError(f"{error}{advice} The store is untouched.") from error


def require_not_moved(settings: Settings) -> None:
    data = settings.data
    for setting, name in MOVED.items():
        if getattr(settings, setting) is None and (data / name).exists():
            raise StartError(
                f"This installation has moved, as {data / name} says. "
                f"Set STRONGROOM_{setting.upper()}. To move back, back up with that setting, "
                "and restore into an empty data folder without it. Under Compose, put "
                'replicas.yml back and follow "Go back to one server" in the manual.'
            )


def require_apart(key_file: Path, settings: Settings) -> None:
    if key_file.resolve().is_relative_to(settings.data.resolve()):
        raise StartError(
            f"The master key file must be outside the data folder {settings.data}: whoever got a "
            "copy of the folder could read it all. Choose another place for it."
        )


def store_described(catalogue: Catalogue) -> bytes | None:
    """The id of the catalogue's store, or None if the catalogue is missing or empty."""

    def look(db: Connection) -> bytes | None:
        return db.scalar(select(stores.c.id)) if inspect(db).has_table(stores.name) else None

    if isinstance(catalogue.database, Sqlite) and not catalogue.database.path.exists():
        return None
    return catalogue.read_now(look)


def require_no_catalogue(catalogue: Catalogue) -> None:
    if store_described(catalogue) is not None:
        raise StartError(
            f"There is a catalogue in {catalogue.database.where}, which is never overwritten. Stop "
            "the server and move it aside (SQLite's -wal and -shm files too), or name an empty "
            "place. Nothing was changed."
        )


def lock_exclusively(catalogue: Catalogue) -> Lock:
    try:
        return catalogue.locks.take(locks.IN_USE)
    except InUseError:
        raise StartError("The store is in use. Stop its servers first.") from None


def make_private(catalogue: Catalogue) -> None:
    """Create the file with mode 0600, before a first write lets SQLite choose the mode."""
    if isinstance(catalogue.database, Sqlite) and not catalogue.database.path.exists():
        catalogue.database.path.touch(0o600)
        durable.sync_folder(catalogue.database.path.parent)


def _unlock(
    settings: Settings, objects: ObjectStore, catalogue: Catalogue, on_new_store: OnNewStore | None
) -> Unlocked:
    if rings.newest(objects) is not None:
        return master.unlock_newest(objects, settings)
    if settings.store_url and rings.newest(backends.objects_at(settings.data, settings)):
        raise StartError(
            f"{objects.where} is empty, but {settings.data} holds a store. Check "
            "STRONGROOM_STORE_URL, or move the store there with `strongroom transfer`."
        )
    was_begun = (settings.data / backends.CATALOGUE).exists()
    if was_begun or holds_files(objects) or store_described(catalogue):
        raise StartError(
            f"The key ring is missing from {objects.where}/rings, though this store has been "
            "used. Check that its disk is mounted, or restore that folder from a backup."
        )
    if on_new_store is None:
        raise _no_store(settings.store_url or str(settings.data))
    source, about_the_key = master.for_new_store(settings, places.require_fit_for_key)
    sealed = KeyRing.generate().seal(*source.fresh())
    unlocked = master.unlock(sealed, objects, settings, source)
    backends.make_place(objects)
    rings.add(objects, sealed)
    on_new_store(settings.store_url or str(settings.data), about_the_key)
    return unlocked


def _renew_ring(vault: Vault, catalogue: Catalogue, unlocked: Unlocked) -> None:
    """Mend the ring's spare copy, and record in the ring that the catalogue has seals."""
    objects, sealed, header = vault.objects, unlocked.sealed, unlocked.header
    if vault.ring.requires_seals and rings.copies(objects) == [sealed, sealed]:
        return
    with contextlib.suppress(InUseError, DiskFullError), catalogue.locks.take(locks.LEASE):
        rings.mend(objects, sealed)
        if not vault.ring.requires_seals and rings.newest(objects) == sealed:
            vault.ring = ring = replace(vault.ring, requires_seals=True)
            key = unlocked.master_key
            rings.rewrite(objects, ring.seal(key, header.master, resealing=header.resealing))


def _replay_revocations(vault: Vault, catalogue: Catalogue, *, is_server: bool) -> None:
    """The catalogue may be an older copy that was put back by hand."""
    replayed = replay.replay(catalogue, vault)
    if replayed.damaged and is_server:
        raise StartError(revocation_records.about_damage(replayed.damaged[0]))
    if replayed.applied:
        log.warning("The catalogue lacked %d revocations, which are applied.", replayed.applied)
    if replayed.notes:
        log.warning("That moved %d items to lost+found.", len(replayed.notes))
    for name in replayed.new_accounts:
        log.warning("Files of unknown owner are in a new account, %s.", name)


def _prepare(
    settings: Settings, vault: Vault, catalogue: Catalogue, *, is_server: bool, trust_unsealed: bool
) -> None:
    reserved, database = reserve.Reserve(settings.data), catalogue.database
    if isinstance(database, Sqlite):
        if shutil.disk_usage(settings.data).free < reserve.SIZE // 4:
            reserved.release()  # SQLite needs a little room even to read.
        wal = database.path.with_name(f"{database.path.name}-wal")
        if is_server and database.path.exists() and wal.exists() and wal.stat().st_size:
            catalogue.read_now(check_pages)
    described = store_described(catalogue)
    if described is None:
        _require_unused(vault.objects, database.where)
        make_private(catalogue)
        catalogue.write_now(partial(begin_catalogue, vault.ring))
    elif described != vault.ring.store_id:
        raise StartError(
            f"The catalogue {database.where} belongs to another store than {vault.objects.where}. "
            "Put the matching pair together. Nothing was changed."
        )
    elif catalogue.read_now(migrate.is_behind):
        _upgrade(vault, catalogue, trust_unsealed=trust_unsealed)
    with contextlib.suppress(DiskFullError):
        reserved.hold()


def _upgrade(vault: Vault, catalogue: Catalogue, *, trust_unsealed: bool) -> None:
    """Upgrading seals every row, so an intruder must not be able to bring it about again."""
    if vault.ring.requires_seals and not (trust_unsealed or catalogue.read_now(migrate.has_seals)):
        raise StartError(
            f"The catalogue {catalogue.database.where} has no seals, though this store's had. If "
            "you have put an old copy there, run `strongroom rebuild --keep`. If not, someone has "
            "tampered with it: move it aside, and run `strongroom rebuild`. Nothing was changed."
        )
    if not catalogue.locks.is_free(locks.IN_USE):
        raise StartError("The catalogue must be upgraded. Stop the older release's servers.")
    catalogue.database.require_fit(to_migrate=True)
    catalogue.read_now(partial(snapshots.take, vault))
    catalogue.write_now(lambda db: migrate.migrate(db, vault.ring))


def begin_catalogue(ring: KeyRing, db: Connection) -> None:
    migrate.make_tables(db)
    db.execute(insert(stores).values(id=ring.store_id))


def check_pages(db: Connection) -> None:
    """SQLite replays a leftover log onto whatever file is beside it, even a restored backup."""
    if db.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
        raise UnavailableError("The catalogue fails its integrity check.")


def _require_unused(objects: ObjectStore, catalogue: str) -> None:
    if holds_files(objects) or snapshots.names(objects):
        raise StartError(
            f"The catalogue {catalogue} is missing or empty, but the store in {objects.where} "
            "holds files. Check the settings. If it is lost, make a new one with `strongroom "
            "rebuild`, or restore it from a backup (without SQLite's -wal and -shm files). "
            "To change databases, use `strongroom transfer`. Nothing was changed."
        )


def _no_store(place: str) -> StartError:
    return StartError(
        f"There is no store in {place}. Name one with --data, or make one with `strongroom serve` "
        "or `strongroom user add`."
    )
