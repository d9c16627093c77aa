"""Whether the master key that opens the store now has been saved with `strongroom key export`.

The catalogue holds a fingerprint of the exported key, and the digest of the ring that it opened.
While the ring is that one, no key is needed to answer. A ring also changes under the same master
key, and a catalogue may be an old one, so otherwise the fingerprint decides. A rotation notes the
one for each ring that it makes, since a running server may have only an earlier master key.
"""

import contextlib
import hashlib
from typing import NamedTuple

from app.maintenance import startup
from app.runtime.errors import StartError, StrongroomError
from app.runtime.settings import Settings
from app.store import jobs
from app.store.store import Store
from app.vault import master, rings
from app.vault.keyring import Header, KeyRing
from app.vault.master import Unlocked, WrongKeyError
from offload.records import derive

_JOB = "key export"
_IN_USE = "key in use"


class KeyState(NamedTuple):
    source: str
    """`file`, `passphrase` or `vault`."""
    exported_at: int | None
    was_changed: bool
    """Whether an earlier key was exported, and this one is not known to be."""


def note(settings: Settings, unlocked: Unlocked) -> None:
    """Record an export. It neither makes a catalogue nor upgrades one."""
    record = _record(unlocked.ring, unlocked.master_key, unlocked.sealed)
    with startup.starting(settings) as (_, catalogue), contextlib.closing(catalogue):
        if startup.store_described(catalogue) != unlocked.ring.store_id:
            raise StartError("This store's catalogue is missing.")
        catalogue.write_now(lambda db: jobs.record(db, _JOB, record))


def note_ring(store: Store, ring: KeyRing, master_key: bytes, sealed: bytes) -> None:
    """Record which master key a new ring is under. A failure must not stop the rotation."""
    record = _record(ring, master_key, sealed)
    with contextlib.suppress(StrongroomError):
        store.catalogue.write_now(lambda db: jobs.record(db, _IN_USE, record))


class ExportCheck:
    """Asks for the master key at most once for each ring, since that may cost a call to Vault."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._fingerprints: dict[bytes, str | None] = {}

    def state(self) -> KeyState:
        copies = rings.copies(self._store.vault.objects)
        export, in_use = self._store.catalogue.read_now(
            lambda db: (jobs.last(db, _JOB), jobs.last(db, _IN_USE))
        )
        header = next(Header.of_each(copies), None)
        source = str(header.master.get("source")) if header else "file"
        if export is None:
            return KeyState(source, None, was_changed=False)
        noted = {each.result["ring"]: each.result["key"] for each in (export, in_use) if each}
        known = next(filter(None, map(noted.get, map(_digest, copies))), None)
        is_exported = export.result["key"] == (known or self._present_fingerprint(b"".join(copies)))
        return KeyState(source, export.finished_at if is_exported else None, not is_exported)

    def _present_fingerprint(self, ring: bytes) -> str | None:
        if ring not in self._fingerprints:
            try:
                unlocked = master.unlock_newest(self._store.vault.objects, self._store.settings)
                found = _fingerprint(unlocked.ring, unlocked.master_key)
            except WrongKeyError:
                found = None  # The key was changed after this process was given its own.
            self._fingerprints = {ring: found}
        return self._fingerprints[ring]


def _record(ring: KeyRing, master_key: bytes, sealed: bytes) -> jobs.Result:
    return {"key": _fingerprint(ring, master_key), "ring": _digest(sealed)}


def _fingerprint(ring: KeyRing, master_key: bytes) -> str:
    """Salted with a secret of the ring's, so that it is no help in guessing a passphrase."""
    return derive(master_key, ring.name_index_key, b"strongroom/1 export check", 16).hex()


def _digest(sealed: bytes) -> str:
    return hashlib.sha256(sealed).hexdigest()
