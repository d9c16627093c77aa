"""The key ring: the store's own keys, sealed under the master key."""

import hmac
import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from app.vault.envelope import Envelopes

FORMAT = 1


class RingFormatError(Exception):
    """The ring's clear header can't be read."""


class NewerRingError(Exception):
    """A later release wrote the ring."""


@dataclass(frozen=True)
class KeyRing:
    store_id: bytes
    roots: dict[int, bytes] = field(repr=False)
    name_index_key: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(16), {1: os.urandom(32)}, os.urandom(32))

    @classmethod
    def unseal(cls, stored: bytes, master_key: bytes) -> Self:
        """Raises `EnvelopeError` if the master key is wrong."""
        header, _, sealed = stored.partition(b"\n")
        try:
            fields = json.loads(header)
            if fields["format"] > FORMAT:
                raise NewerRingError
            store_id = bytes.fromhex(fields["store_id"])
        except (ValueError, KeyError, TypeError):
            raise RingFormatError from None
        keys = json.loads(Envelopes(store_id, {0: master_key}).open("ring", header, sealed))
        roots = {int(generation): bytes.fromhex(key) for generation, key in keys["roots"].items()}
        return cls(store_id, roots, bytes.fromhex(keys["name_index"]))

    def seal(self, master_key: bytes) -> bytes:
        fields = {"format": FORMAT, "store_id": self.store_id.hex(), "master": {"source": "file"}}
        keys = {
            "roots": {str(generation): key.hex() for generation, key in self.roots.items()},
            "name_index": self.name_index_key.hex(),
        }
        header = json.dumps(fields).encode()
        envelopes = Envelopes(self.store_id, {0: master_key})
        return header + b"\n" + envelopes.seal("ring", header, json.dumps(keys).encode())

    @cached_property
    def envelopes(self) -> Envelopes:
        return Envelopes(self.store_id, self.roots)

    def index(self, scope: bytes, name: str) -> bytes:
        """The keyed hash by which a name is found. `scope` is 16 bytes: its parent's id."""
        return hmac.new(self.name_index_key, scope + name.encode(), "sha256").digest()
