"""Keeps a running process's keys abreast of a rotation, and tells the rotation how far it is.

A process holds one shared lock named after the highest root key that it has, and one after the
root key that it seals with. A rotation waits until the older names are free. The catalogue counts
changes to the rings, so that the store need not be listed every second.
"""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import Connection, func, select, update

from app.db.catalogue import Catalogue
from app.db.locks import Lock
from app.db.schema import stores
from app.runtime.errors import StrongroomError, UnavailableError
from app.vault import rings
from app.vault.keyring import Header, KeyRing
from app.vault.vault import Vault

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 1
_CHANGES = func.coalesce(stores.c.ring_changes, 0)


def loaded(generation: int) -> str:
    return f"loaded {generation}"


def sealing(generation: int) -> str:
    return f"sealing {generation}"


def announce(db: Connection) -> None:
    db.execute(update(stores).values(ring_changes=_CHANGES + 1))


class KeyWatch:
    def __init__(self, vault: Vault, catalogue: Catalogue, unlock: Callable[[], KeyRing]) -> None:
        self._vault = vault
        self._catalogue = catalogue
        self._unlock = unlock
        self._held: dict[str, Lock] = {}
        self._seen: int | None = None
        self._mutex = threading.Lock()
        self._closed = threading.Event()
        try:
            self._hold()
            self.look()
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._watch, name="keys", daemon=True).start()

    def look(self) -> None:
        """Take up the keys of the store's newest ring, or raise if that is not possible."""
        with self._mutex:
            vault = self._vault
            if not (copies := rings.copies(vault.objects)):
                raise UnavailableError("The store's key ring can't be found.")
            known = [header for header in Header.of_each(copies) if vault.ring.covers(header)]
            ring = (
                replace(vault.ring, generation=known[0].generation) if known else self._catch_up()
            )
            if (offer := rings.offered_root(vault.objects, ring)) and offer[0] > ring.generation:
                ring = ring.with_root(*offer)
            if ring != vault.ring:
                vault.ring = ring
            self._hold()

    def close(self) -> None:
        self._closed.set()
        with self._mutex:
            while self._held:
                self._held.popitem()[1].close()

    def _catch_up(self) -> KeyRing:
        """Unlock the newest ring, after this process has missed the handover of a root key."""
        try:
            ring = self._unlock()
        except StrongroomError as error:
            raise UnavailableError(
                "The store's keys have changed. Restart this server with the new master key.",
                error.detail,
            ) from None
        if ring.store_id != self._vault.ring.store_id:
            raise UnavailableError("Another store has taken this one's place.")
        return ring

    def _names(self) -> list[str]:
        ring = self._vault.ring
        return [loaded(max(ring.roots)), sealing(ring.generation)]

    def _hold(self) -> None:
        for name in self._names():
            if name not in self._held and not self._closed.is_set():
                self._held[name] = self._catalogue.locks.wait_for(name, shared=True)

    def _watch(self) -> None:
        complaint = None
        while not self._closed.wait(_INTERVAL_SECONDS):
            try:
                self._step()
                complaint = None
            except (OSError, StrongroomError) as error:
                if complaint != (complaint := getattr(error, "detail", type(error))):
                    log.warning("%s", error)

    def _step(self) -> None:
        with self._mutex:
            if self._closed.is_set():
                return
            # Release old locks a step late, once what was sealed with the old key has been written.
            for name in self._held.keys() - self._names():
                self._held.pop(name).close()
            self._catalogue.locks.renew()
            changes = self._catalogue.read_now(lambda db: db.scalar(select(_CHANGES)))
        if changes != self._seen:
            self.look()
            self._seen = changes
