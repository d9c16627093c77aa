"""Frees the blobs whose writer died before it wrote their manifest, and with it their key.

Only a version with an intent marker is looked at, so nothing is freed for the mere lack of a row or
a manifest. The further checks cover a marker that was copied or came back after a power cut.
"""

import contextlib
import logging
import time
from functools import partial

from sqlalchemy import Connection, exists, select

from app.db import locks
from app.db.locks import InUseError
from app.db.schema import uploads, versions
from app.store.store import Store
from app.vault import intents
from app.vault.intents import Intent

log = logging.getLogger(__name__)

GRACE_SECONDS = 30
"""A live writer's lock protects its blob. This is for a writer whose locks can't be seen, such as
a server that still runs on the catalogue from before a restore."""


def free(store: Store) -> None:
    """Free the dead writers' blobs. Raises `InUseError` during a backup or a rotation."""
    recorded = intents.recorded(store.vault.objects)
    # `abs`, so that a marker from a clock that was far ahead doesn't stay for years.
    old = [each for each in recorded if abs(time.time() - each.recorded_at) >= GRACE_SECONDS]
    if not old or _has_lost_all_manifests(store):
        return
    with store.locks.take(locks.LEASE):
        for intent in old:
            try:
                with contextlib.suppress(InUseError):  # The writer is slow, not dead.
                    _settle(store, intent)
            except OSError as error:
                log.warning("Can't yet free version %s: %s", intent.version_id.hex(), error)


def _settle(store: Store, intent: Intent) -> None:
    vault, version_id = store.vault, intent.version_id
    with store.locks.take(intent.lock_name) as lock, store.locks.take(locks.making(version_id)):
        is_known = store.catalogue.read_now(partial(_is_in_catalogue, version_id))
        if not (is_known or vault.has_manifest(version_id)):
            lock.check()
            vault.delete_blobs(version_id)
        vault.objects.delete(intent.key)


def _is_in_catalogue(version_id: bytes, db: Connection) -> bool:
    is_listed = exists().where(versions.c.id == version_id)
    is_being_uploaded = exists().where(uploads.c.version_id == version_id)
    return bool(db.scalar(select(is_listed | is_being_uploaded)))


def _has_lost_all_manifests(store: Store) -> bool:
    """True if, say, their folder was moved away.

    A missing manifest then isn't a sign of a crash.
    """
    has_versions = store.catalogue.read_now(lambda db: db.scalar(select(versions.c.id).limit(1)))
    return has_versions is not None and not any(store.vault.objects.keys("manifests"))
