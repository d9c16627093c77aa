"""The key ring: the store's own keys, sealed under the master key."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from app.vault.envelope import Envelopes
from offload.records import derive, mac

FORMAT = 1


class RingFormatError(Exception):
    """The ring's clear header can't be read."""


class NewerRingError(Exception):
    """A later release wrote the ring."""


class Header(NamedTuple):
    """What a ring says in the clear. It is authenticated only once the ring has been opened."""

    store_id: bytes
    master: dict[str, Any]
    """The master key's source, with what that needs to give the key again."""
    generation: int
    check: str | None
    """Tells the newest root key from another of the same generation. Early rings have none."""
    resealing: bool

    @classmethod
    def of(cls, stored: bytes) -> Self:
        try:
            fields = json.loads(stored.partition(b"\n")[0])
            if fields["format"] > FORMAT:
                raise NewerRingError
            root = fields.get("root", {"generation": 1, "check": None})
            store_id, master = bytes.fromhex(fields["store_id"]), dict(fields["master"])
            resealing = bool(fields.get("resealing"))
            return cls(store_id, master, int(root["generation"]), root["check"], resealing)
        except (ValueError, KeyError, TypeError):
            raise RingFormatError from None

    @classmethod
    def of_each(cls, copies: list[bytes]) -> Iterator[Self]:
        """The headers of the copies, leaving out those that can't be read."""
        for stored in copies:
            with contextlib.suppress(RingFormatError, NewerRingError):
                yield cls.of(stored)


@dataclass(frozen=True)
class KeyRing:
    store_id: bytes
    roots: dict[int, bytes] = field(repr=False)
    name_index_key: bytes = field(repr=False)
    generation: int = 1
    """The generation of the root key that seals. A higher one in `roots` only opens, as yet."""
    requires_seals: bool = True
    """False until the catalogue has been upgraded to one whose access rows are sealed."""

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(16), {1: os.urandom(32)}, os.urandom(32))

    @classmethod
    def unseal(cls, stored: bytes, master_key: bytes) -> Self:
        """Raises `EnvelopeError` if the master key is wrong."""
        store_id = Header.of(stored).store_id
        header, _, sealed = stored.partition(b"\n")
        keys = Envelopes(store_id, {0: master_key}).open("ring", header, sealed)
        return cls.decode(store_id, keys)

    def seal(self, master_key: bytes, how: dict[str, Any], *, resealing: bool = False) -> bytes:
        fields = {
            "format": FORMAT,
            "store_id": self.store_id.hex(),
            "master": how,
            "root": {"generation": self.generation, "check": self._check(self.generation)},
        } | ({"resealing": True} if resealing else {})
        header = json.dumps(fields).encode()
        envelopes = Envelopes(self.store_id, {0: master_key})
        return header + b"\n" + envelopes.seal("ring", header, self.encode())

    @classmethod
    def decode(cls, store_id: bytes, plaintext: bytes) -> Self:
        keys = json.loads(plaintext)
        roots = {int(generation): bytes.fromhex(key) for generation, key in keys["roots"].items()}
        name_index_key = bytes.fromhex(keys["name_index"])
        return cls(store_id, roots, name_index_key, max(roots), keys.get("requires_seals", False))

    def encode(self) -> bytes:
        roots = {str(number): key.hex() for number, key in self.roots.items()}
        in_use = {number: key for number, key in roots.items() if int(number) <= self.generation}
        keys = {"roots": in_use, "name_index": self.name_index_key.hex()}
        return json.dumps(keys | {"requires_seals": self.requires_seals}).encode()

    def with_root(self, generation: int, key: bytes) -> Self:
        """A ring that also opens what `key` has sealed, and still seals under its present key."""
        return replace(self, roots=self.roots | {generation: key})

    def covers(self, header: Header) -> bool:
        """Whether this ring is of the header's store, and has the header's newest root key."""
        return (
            header.store_id == self.store_id
            and header.generation in self.roots
            and header.check in (None, self._check(header.generation))
        )

    @cached_property
    def envelopes(self) -> Envelopes:
        return Envelopes(self.store_id, self.roots, self.generation)

    @cached_property
    def place_key(self) -> bytes:
        return derive(self.name_index_key, self.store_id, b"strongroom/1 place", 32)

    def index(self, scope: bytes, name: str) -> bytes:
        """The keyed hash by which a name is found. `scope` is 16 bytes: its parent's id."""
        return mac(self.name_index_key, scope + name.encode())

    def _check(self, generation: int) -> str:
        return mac(self.roots[generation], b"strongroom/1 root check").hex()
