"""Where key rings lie in the object store, and how one takes another's place.

Everything hangs on this one small object, so each ring has a spare copy.
"""

import contextlib
import errno
import re

from app.runtime.errors import StartError
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing
from app.vault.objects import ObjectStore

_RING = re.compile(r"rings/(\d{8})(\.spare)?")
_HANDOVER = "rings/next"


def newest(objects: ObjectStore) -> bytes | None:
    return next(iter(copies(objects)), None)


def copies(objects: ObjectStore) -> list[bytes]:
    """The copies of the newest ring that can be read."""
    number = _newest_number(objects)
    while number:
        if found := [data for key in _keys_of(number) if (data := _read(objects, key)) is not None]:
            return found
        if number == (number := _newest_number(objects)):  # Else a rotation has just replaced it.
            break
    return []


def add(objects: ObjectStore, sealed: bytes) -> None:
    """Store `sealed` as the newest ring, and read it back."""
    key, spare = _keys_of(_newest_number(objects) + 1)
    objects.put_if_absent(key, sealed)
    if objects.get(key) != sealed:
        objects.delete(key)
        raise StartError(f"{objects.where} gave back another key ring than it was given.")
    objects.put(spare, sealed)


def rewrite(objects: ObjectStore, sealed: bytes) -> None:
    """Put the same keys, under the same master key, in the newest ring's place. Hold the lease."""
    objects.put(_keys_of(_newest_number(objects))[0], sealed)
    mend(objects, sealed)


def mend(objects: ObjectStore, genuine: bytes) -> None:
    """Make both copies of the newest ring the one that has opened. No rotation may be under way."""
    found = {key: _read(objects, key) for key in _keys_of(_newest_number(objects))}
    if genuine in found.values():
        for key in (key for key, data in found.items() if data != genuine):
            objects.put(key, genuine)


def older(objects: ObjectStore) -> list[str]:
    kept = _keys_of(_newest_number(objects))
    return sorted(key for key in objects.keys("rings") if is_key(key) and key not in kept)


def drop_older(objects: ObjectStore) -> None:
    for key in older(objects):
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


def _keys_of(number: int) -> tuple[str, str]:
    return f"rings/{number:08}", f"rings/{number:08}.spare"


def _newest_number(objects: ObjectStore) -> int:
    found = (_RING.fullmatch(key) for key in objects.keys("rings"))
    return max((int(match[1]) for match in found if match), default=0)


def _read(objects: ObjectStore, key: str) -> bytes | None:
    try:
        return objects.get(key)
    except FileNotFoundError:
        return None
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        return b""
