"""Whether the master key that opens the store now has been saved with `strongroom key export`.

The catalogue holds a fingerprint of the exported key, and the digest of the ring that it opened.
While the ring is that one, no key is needed to answer. A ring also changes under the same master
key, and a catalogue may be an old one, so otherwise the fingerprint decides.
"""

import contextlib
import hashlib
from typing import NamedTuple

from app.maintenance import startup
from app.runtime.errors import StartError
from app.runtime.settings import Settings
from app.store import jobs
from app.store.store import Store
from app.vault import master, rings
from app.vault.keyring import Header
from app.vault.master import Unlocked, WrongKeyError
from offload.records import derive

_JOB = "key export"


class KeyState(NamedTuple):
    source: str
    """`file`, `passphrase` or `vault`."""
    exported_at: int | None
    was_changed: bool
    """Whether an earlier key was exported, and this one is not known to be."""


def note(settings: Settings, unlocked: Unlocked) -> None:
    """Record an export. It neither makes a catalogue nor upgrades one."""
    record = {"key": _fingerprint(unlocked), "ring": _digest(unlocked.sealed)}
    with startup.starting(settings) as (_, catalogue), contextlib.closing(catalogue):
        if startup.store_described(catalogue) != unlocked.ring.store_id:
            raise StartError("This store's catalogue is missing.")
        catalogue.write_now(lambda db: jobs.record(db, _JOB, record))


class ExportCheck:
    """Asks for the master key at most once for each ring, since that may cost a call to Vault."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._fingerprints: dict[bytes, str | None] = {}

    def state(self) -> KeyState:
        export = self._store.catalogue.read_now(lambda db: jobs.last(db, _JOB))
        copies = rings.copies(self._store.vault.objects)
        header = next(Header.of_each(copies), None)
        source = str(header.master.get("source")) if header else "file"
        if export is None:
            return KeyState(source, None, was_changed=False)
        is_exported = export.result["ring"] in map(_digest, copies) or (
            export.result["key"] == self._present_fingerprint(b"".join(copies))
        )
        return KeyState(source, export.finished_at if is_exported else None, not is_exported)

    def _present_fingerprint(self, ring: bytes) -> str | None:
        if ring not in self._fingerprints:
            try:
                found = _fingerprint(
                    master.unlock_newest(self._store.vault.objects, self._store.settings)
                )
            except WrongKeyError:
                found = None  # The key was changed after this process was given its own.
            self._fingerprints = {ring: found}
        return self._fingerprints[ring]


def _fingerprint(unlocked: Unlocked) -> str:
    """Salted with a secret of the ring's, so that it is no help in guessing a passphrase."""
    salt = unlocked.ring.name_index_key
    return derive(unlocked.master_key, salt, b"strongroom/1 export check", 16).hex()


def _digest(sealed: bytes) -> str:
    return hashlib.sha256(sealed).hexdigest()
