"""Sealed records of the versions that were deleted for good.

A snapshot lists versions that are purged later. These records let a rebuild tell such a version
from one that the store has lost. Each is named after the newest snapshot of its time.
"""

import hashlib
import re
from collections.abc import Collection

from app.store import snapshots
from app.vault.envelope import EnvelopeError
from app.vault.objects import ObjectStore, exists
from app.vault.vault import Vault

_FOLDER = "deletions"
_KEY = re.compile(rf"{_FOLDER}/(\d{{8}})-[0-9a-f]{{32}}")
_ID_SIZE = 16


def is_key(key: str) -> bool:
    return bool(_KEY.fullmatch(key))


def record(vault: Vault, ids: Collection[bytes], *, expect_snapshots: bool) -> None:
    """The name comes from the ids, so a deletion that is tried again and again has one record."""
    names = snapshots.names(vault.objects) if ids else []
    if ids and (names or expect_snapshots):
        joined, number = b"".join(sorted(ids)), snapshots.number_of(names[0]) if names else 0
        key = f"{_FOLDER}/{number:08}-{hashlib.sha256(joined).hexdigest()[:32]}"
        if not exists(vault.objects, key):
            vault.objects.put(key, vault.ring.envelopes.seal("deletion", key.encode(), joined))


def among(vault: Vault, ids: set[bytes]) -> set[bytes]:
    """Those of `ids` that were deleted on purpose. A record that can't be read is ignored."""
    found: set[bytes] = set()
    for key in filter(is_key, vault.objects.keys(_FOLDER) if ids else ()):
        try:
            joined = vault.ring.envelopes.open("deletion", key.encode(), vault.objects.get(key))
        except (EnvelopeError, OSError):
            continue
        found |= ids & {joined[at : at + _ID_SIZE] for at in range(0, len(joined), _ID_SIZE)}
    return found


def drop_outdated(objects: ObjectStore) -> None:
    """Delete records that no snapshot needs.

    A record may also concern the snapshot after its own, which was perhaps being written.
    """
    oldest = min(map(snapshots.number_of, snapshots.names(objects)), default=0)
    for key in list(objects.keys(_FOLDER)):
        if (match := _KEY.fullmatch(key)) and int(match[1]) + 1 < oldest:
            objects.delete(key)


def drop_all(objects: ObjectStore) -> None:
    """Delete every record. Call it only after a snapshot during which nothing could be purged."""
    objects.delete_under(_FOLDER)
