"""Where key rings lie in the object store, and how one takes another's place."""

import contextlib
import re

from app.errors import StartError
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing
from app.vault.objects import ObjectStore

_RING = re.compile(r"rings/\d{8}")
_HANDOVER = "rings/next"


def newest(objects: ObjectStore) -> bytes | None:
    keys = _keys(objects)
    while keys:
        try:
            return objects.get(keys[-1])
        except FileNotFoundError:
            if keys == (keys := _keys(objects)):  # Else a rotation has just replaced it.
                break
    return None


def add(objects: ObjectStore, sealed: bytes) -> None:
    """Make it the newest ring, and read it back."""
    keys = _keys(objects)
    key = f"rings/{int(keys[-1][-8:]) + 1 if keys else 1:08}"
    objects.put_if_absent(key, sealed)
    if objects.get(key) != sealed:
        objects.delete(key)
        raise StartError(f"{objects.where} gave back another key ring than it was given.")


def drop_older(objects: ObjectStore) -> None:
    for key in [*_keys(objects)[:-1], _HANDOVER]:
        objects.delete(key)


def offer_root(objects: ObjectStore, ring: KeyRing, generation: int, key: bytes) -> None:
    """Hand the next root key to running processes, which may not have the master key."""
    sealed = ring.envelopes.seal("ring", b"next", generation.to_bytes(4) + key)
    objects.put(_HANDOVER, sealed)


def offered_root(objects: ObjectStore, ring: KeyRing) -> tuple[int, bytes] | None:
    with contextlib.suppress(FileNotFoundError, EnvelopeError):
        offer = ring.envelopes.open("ring", b"next", objects.get(_HANDOVER))
        return int.from_bytes(offer[:4]), offer[4:]
    return None


def is_key(key: str) -> bool:
    return key == _HANDOVER or bool(_RING.fullmatch(key))


def _keys(objects: ObjectStore) -> list[str]:
    return sorted(key for key in objects.keys("rings") if _RING.fullmatch(key))
