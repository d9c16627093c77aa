"""Changes the master key, and with it the root key if asked.

At every step the newest ring opens everything, so a kill loses nothing. A later run makes its own
keys afresh, since an earlier run's may have leaked in between. A new root key is first handed to
the running processes, then put in a ring, and only then used.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from app.audit.rows import record_command
from app.db.locks import InUseError, Lock
from app.maintenance import key_export, startup
from app.maintenance.keys import reseal, unfinished_uploads
from app.maintenance.progress import Progress
from app.maintenance.recovery.backup import take_lease
from app.runtime.errors import StartError, UnavailableError
from app.runtime.settings import Settings
from app.store import backends, deletions, key_watch, places, snapshots
from app.store.store import Store
from app.vault import durable, key_file, master, rings
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing
from app.vault.master import KeyParameters, Source, Unlocked, WrongKeyError
from app.vault.objects import ObjectStore

_PATIENCE_SECONDS = 60
_MOST_ABANDONED = 32
"""Generations that were handed to a running process by rotations that never finished."""


class NewMaster(NamedTuple):
    source: Source
    file: Path | None = None
    """The new key's file. If absent, it is made once the present key has proved right."""
    replaces: Path | None = None
    """The key file that gets the new key. `file` then lasts only until the rotation has ended."""

    @classmethod
    def in_place(cls, path: Path) -> Self:
        pending = key_file.pending(path)
        return cls(master.in_file(pending), pending, path)

    @property
    def is_named(self) -> bool:
        """Whether the operator chose the key itself, so that every run arrives at the same one."""
        return self.replaces is None and not isinstance(self.source, master.Transit)


class Outcome(NamedTuple):
    has_new_master: bool
    """This is false also if an earlier run had put the store under the key that was named."""
    damaged: int
    """Records that could not be resealed."""


def rotate(settings: Settings, new: NewMaster | None, progress: Progress, *, deep: bool) -> Outcome:
    objects = backends.objects(settings)
    if new and new.file:
        startup.require_apart(new.file, settings)
    if not (new and new.replaces):
        _require_none_pending(objects, settings)
    with (
        startup.open_store(settings, ring=_unlock(objects, settings, new)[0].ring) as store,
        take_lease(store, progress) as lease,
    ):
        store.keys.close()  # From here on this process changes its keys by itself.
        old, is_resumed = _unlock(objects, settings, new)
        objects.require_deletable()
        rings.mend(objects, old.sealed)
        key, how = old.master_key, old.header.master
        if new is not None and not (is_resumed and new.is_named):
            key, how = _fresh(new, old, objects, settings, progress)
        if deep:
            store.vault.ring = _add_root(store, old.ring, key, how, lease, progress)
        else:
            store.vault.ring = old.ring
            if key != old.master_key:
                _install(store, old.ring, key, how, lease, resealing=old.header.resealing)
        if new is not None and new.replaces is not None:
            _replace_key(new.replaces, key)
        record_command(store, "key.rotate", "deep" if deep else "master key")
        _drop_old_rings(objects)
        damaged = 0
        if deep:
            damaged = _reseal(store, lease, progress)
            _install(store, store.vault.ring, key, how, lease, resealing=False)
            _drop_old_rings(objects)
        if new is not None and new.replaces is not None:
            key_file.pending(new.replaces).unlink()
            durable.sync_folder(new.replaces.resolve().parent)
        return Outcome(key != old.master_key, damaged)


def _require_none_pending(objects: ObjectStore, settings: Settings) -> None:
    """Refuse after an unfinished `--in-place`, or the only key might stay in an unknown file."""
    if os.access(pending := key_file.pending(settings.master_key_file), os.R_OK):
        with contextlib.suppress(WrongKeyError):
            master.unlock_newest(objects, settings, master.in_file(pending))
            raise StartError("Run `strongroom key rotate --in-place` first: one was cut short.")


def _unlock(
    objects: ObjectStore, settings: Settings, new: NewMaster | None
) -> tuple[Unlocked, bool]:
    """The newest ring, and whether an earlier run has put it under the new key already."""
    try:
        return master.unlock_newest(objects, settings), False
    except WrongKeyError:
        if new is not None and (new.file is None or new.file.exists()):
            with contextlib.suppress(WrongKeyError):
                return master.unlock_newest(objects, settings, new.source), True
        raise


def _fresh(
    new: NewMaster, old: Unlocked, objects: ObjectStore, settings: Settings, progress: Progress
) -> tuple[bytes, KeyParameters]:
    if new.replaces is not None and key_file.pending(new.replaces).exists():
        _retire_pending(new.replaces, old, settings, progress)
    if new.file is not None:
        if not new.file.exists():
            places.require_fit_for_key(new.file, settings)
        if new.replaces is not None:
            progress.tell(f"The old key is kept in {_keep_old(new.replaces, old, settings)}.")
        present = settings.master_key_file
        is_inherited = new.replaces is not None or (os.geteuid() == 0 and present.exists())
        key_file.create_if_absent(new.file, like=present if is_inherited else None)
        key_file.make_lasting(new.file)
    if _is_present(new.source, old):
        if old.header.resealing or rings.older(objects):  # A rotation to it was cut short.
            return old.master_key, old.header.master
        # A rotation to this key may have missed its last step.
        objects.drop_history("rings", of_deleted=True)
        raise StartError(
            f"{new.source.name} is the same as the store's present one. No key was changed."
        )
    key, how = new.source.fresh()
    if new.source.recall(how) != key:
        raise StartError(f"{new.source.name} can't be had a second time. Nothing was changed.")
    return key, how


def _retire_pending(path: Path, old: Unlocked, settings: Settings, progress: Progress) -> None:
    """Make room for a new key. The one that an earlier run left is kept, whatever it opens."""
    pending = key_file.pending(path)
    if (key := key_file.read(pending)) == old.master_key:
        _replace_key(path, key)
    else:
        _keep_old(path, old, settings)
        kept = key_file.keep_copy(path, key)
        progress.tell(f"The key of a rotation that was cut short is kept in {kept}.")
    pending.unlink()
    durable.sync_folder(pending.parent)


def _is_present(source: Source, old: Unlocked) -> bool:
    """Whether the source gives the present key. Vault never does, since it wraps a random one."""
    with contextlib.suppress(EnvelopeError):
        is_random = isinstance(source, master.Transit)
        return not is_random and source.recall(old.header.master) == old.master_key
    return False


def _keep_old(path: Path, old: Unlocked, settings: Settings) -> Path:
    if settings.master_key or not path.exists() or key_file.read(path) != old.master_key:
        raise StartError(
            f"--in-place is for a store whose key comes from the file {path}, and this one's "
            "doesn't. Give --new-key-file, --new-passphrase-file or --new-vault."
        )
    try:
        kept = key_file.keep_copy(path)
        # Fail early if the file can't be replaced, as when it is a mount point.
        key_file.replace(path, old.master_key)
    except StartError as error:
        raise StartError(f"{error} The key is unchanged. --new-key-file works anywhere.") from None
    return kept


def _replace_key(path: Path, key: bytes) -> None:
    if key_file.read(path) != key:
        key_file.keep_copy(path)
        key_file.replace(path, key)


def _install(
    store: Store, ring: KeyRing, key: bytes, how: KeyParameters, lease: Lock, *, resealing: bool
) -> None:
    sealed = ring.seal(key, how, resealing=resealing)
    if KeyRing.unseal(sealed, key) != ring:
        raise StartError("The new key ring fails its check. Nothing was changed.")
    lease.check()
    rings.add(store.vault.objects, sealed)
    key_export.note_ring(store, ring, key, sealed)


def _drop_old_rings(objects: ObjectStore) -> None:
    try:
        rings.drop_older(objects)
        objects.drop_history("rings", of_deleted=True)
    except UnavailableError as error:
        raise StartError(
            f"The store has its new key, but the old key ring is still there. {error} Keep both "
            "keys, and run the same command again."
        ) from None


def _add_root(
    store: Store, ring: KeyRing, key: bytes, how: KeyParameters, lease: Lock, progress: Progress
) -> KeyRing:
    candidates = range(1, ring.generation + _MOST_ABANDONED)
    loaded = [number for number in candidates if not store.locks.is_free(key_watch.loaded(number))]
    generation, root = max([ring.generation, *loaded]) + 1, os.urandom(32)

    def hand_over() -> None:
        """Offer the key only if needed, since whoever has the old root key can read the offer."""
        progress.tell("Handing the new root key to the running servers.")
        rings.offer_root(store.vault.objects, ring, generation, root)
        store.catalogue.write_now(key_watch.announce)

    # While these are held, no process can start without the new key.
    with _once_free(store, map(key_watch.loaded, range(1, generation)), hand_over):
        ring = replace(ring.with_root(generation, root), generation=generation)
        _install(store, ring, key, how, lease, resealing=True)
    return ring


def _reseal(store: Store, lease: Lock, progress: Progress) -> int:
    older = map(key_watch.sealing, range(1, store.vault.ring.generation))
    with _once_free(store, older, lambda: store.catalogue.write_now(key_watch.announce)):
        pass
    unfinished_uploads.mark_exposed(store)
    damaged = reseal.manifests(store, lease, progress) + reseal.catalogue(store, progress)
    objects, stale = store.vault.objects, snapshots.names(store.vault.objects)
    snapshots.check(
        store.vault, store.catalogue.read_now(lambda db: snapshots.take(store.vault, db))
    )
    for name in stale:
        objects.delete(snapshots.key_of(name))
    objects.drop_history("snapshots", of_deleted=True)
    deletions.drop_all(objects)
    if not damaged:  # After damage, a manifest's earlier version may be the only sound one.
        objects.drop_history("manifests", of_deleted=False)
    return damaged


def _once_free(
    store: Store, names: Iterable[str], prompt: Callable[[], None]
) -> contextlib.ExitStack:
    """Take all these locks. `prompt` is called once, if any is held."""
    deadline = None
    with contextlib.ExitStack() as held:
        for name in names:
            while True:
                with contextlib.suppress(InUseError):
                    held.enter_context(store.locks.take(name))
                    break
                if deadline is None:
                    prompt()
                    deadline = time.monotonic() + _PATIENCE_SECONDS
                if time.monotonic() > deadline:
                    raise StartError(
                        "A server or a command that has the store open is not taking up the new "
                        "root key. Stop it, and run this again. Every file still opens."
                    )
                time.sleep(0.1)
        return held.pop_all()
