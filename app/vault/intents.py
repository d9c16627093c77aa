"""Markers that say "a blob of this version is being committed, and its manifest is yet to come".

A blob's key is kept only in its manifest, so a crash between the two leaves a blob that nothing can
open. A blob without a manifest doesn't prove such a crash: the manifest may be lost, and still in a
backup. The marker does, since it is removed before the version is acknowledged.
"""

import re
import time
from typing import NamedTuple

from app.vault.objects import ObjectStore

_FOLDER = "intents"
_KEY = re.compile(rf"{_FOLDER}/([0-9a-f]{{32}})-([1-9][0-9]{{0,11}})")


class Intent(NamedTuple):
    version_id: bytes
    recorded_at: int
    """In seconds since 1970, by the writer's clock."""

    @property
    def key(self) -> str:
        return f"{_FOLDER}/{self.version_id.hex()}-{self.recorded_at}"

    @property
    def lock_name(self) -> str:
        """The writer holds this lock from before the marker until after the manifest."""
        return f"intent {self.version_id.hex()}"


def new(version_id: bytes) -> Intent:
    return Intent(version_id, int(time.time()))


def is_key(key: str) -> bool:
    return bool(_KEY.fullmatch(key))


def recorded(objects: ObjectStore) -> list[Intent]:
    matches = filter(None, map(_KEY.fullmatch, objects.keys(_FOLDER)))
    return [Intent(bytes.fromhex(match[1]), int(match[2])) for match in matches]
