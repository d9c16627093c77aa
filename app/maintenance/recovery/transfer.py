"""Moves an installation from its data folder to the database and the bucket in the settings.

The originals stay, and a marker keeps a server from starting on them by mistake.
"""

import contextlib

from app.db.catalogue import Catalogue
from app.maintenance import startup
from app.maintenance.progress import Progress, in_parallel
from app.maintenance.recovery import rebuild
from app.runtime.errors import StartError
from app.runtime.settings import Settings
from app.store import backends
from app.vault import durable, objects, rings
from app.vault.objects import ObjectStore


def transfer(settings: Settings, progress: Progress) -> list[str]:
    """Move the catalogue, the objects or both, and return their new places."""
    _reopen_if_cut_short(settings)
    here = {"database_url": backends.CATALOGUE, "store_url": "store"}
    moving = [
        setting
        for setting, marker in startup.MOVED.items()
        if getattr(settings, setting) is not None
        and (settings.data / here[setting]).exists()
        and not (settings.data / marker).exists()
    ]
    if not moving:
        raise StartError(
            "Nothing is left to move. STRONGROOM_DATABASE_URL and STRONGROOM_STORE_URL name the "
            "places to move to, and --data the folder to move from."
        )
    old = settings.model_copy(update=dict.fromkeys(moving))
    with startup.open_store(old) as store:
        ring = store.vault.ring  # Opening also checks the store and upgrades its catalogue.
    places = []

    def mark(setting: str, place: str) -> None:
        (settings.data / startup.MOVED[setting]).write_text(f"It is now in {place}.\n")
        durable.sync_folder(settings.data)
        places.append(place)

    with contextlib.ExitStack() as stack:
        source, catalogue = stack.enter_context(startup.starting(old))
        stack.callback(catalogue.close)
        stack.enter_context(startup.lock_exclusively(catalogue))
        if "database_url" in moving:
            target = stack.enter_context(contextlib.closing(Catalogue(backends.database(settings))))
            stack.enter_context(target.locks.wait_for("start"))
            if startup.store_described(target) is not None:
                raise StartError(f"There is a catalogue in {target.database.where} already.")
        if "store_url" in moving:
            _copy_objects(source, bucket := backends.objects(settings), progress)
            mark("store_url", bucket.where)
        if "database_url" in moving:
            # The marker comes first, so that the two catalogues are never both live.
            mark("database_url", target.database.where)
            rebuild.copy_catalogue(catalogue, target, ring)
    return places


def _reopen_if_cut_short(settings: Settings) -> None:
    marker = settings.data / startup.MOVED["database_url"]
    if settings.database_url and marker.exists() and (settings.data / backends.CATALOGUE).exists():
        with contextlib.closing(Catalogue(backends.database(settings))) as target:
            if startup.store_described(target) is None:
                marker.unlink()


def _copy_objects(source: ObjectStore, target: ObjectStore, progress: Progress) -> None:
    """The ring goes last, so that no server starts on half a store."""
    ring, theirs = rings.newest(source), rings.newest(target)
    if ring is None or theirs not in (None, ring):
        raise StartError(f"There is another store in {target.where} already.")

    def bring(key: str) -> None:
        if not objects.are_same(source, target, key):
            objects.copy(source, target, key)
            if not objects.are_same(source, target, key):
                raise StartError(f"{target.where} gave back other bytes than it got, for {key}.")

    keys = [key for key in source.keys("") if not rings.is_key(key)]
    if theirs is not None and {key for key in target.keys("") if not rings.is_key(key)} - {*keys}:
        raise StartError(
            f"{target.where} holds a backup of this store, or another copy of it. Name an empty "
            "place. Nothing was changed."
        )
    progress.begin("Copying objects", len(keys))
    for _ in in_parallel(bring, keys):
        progress.advance()
    if theirs is None:
        rings.add(target, ring)
