"""The one way that small records are sealed. docs/format.md gives the layout."""

import os
import struct
from collections.abc import Mapping
from typing import Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

Purpose = Literal["ring", "manifest", "name", "path", "upload", "piece", "totp", "link"]

_VERSION = 1
_HEAD = struct.Struct(">BI32s")
_NONCE = bytes(12)  # Each envelope has a key of its own, from its salt.


class EnvelopeError(Exception):
    """The envelope is damaged, or belongs to another key, store, record or purpose."""


class Envelopes:
    """Seals under the newest of the keys, and opens under any."""

    def __init__(self, store_id: bytes, keys: Mapping[int, bytes]) -> None:
        self._store_id = store_id
        self._keys = keys

    def seal(self, purpose: Purpose, record_id: bytes, plaintext: bytes) -> bytes:
        head = _HEAD.pack(_VERSION, max(self._keys), os.urandom(32))
        bound_to = head + self._store_id + record_id
        return head + self._cipher(purpose, head).encrypt(_NONCE, plaintext, bound_to)

    def open(self, purpose: Purpose, record_id: bytes, sealed: bytes) -> bytes:
        head, body = sealed[: _HEAD.size], sealed[_HEAD.size :]
        bound_to = head + self._store_id + record_id
        try:
            return self._cipher(purpose, head).decrypt(_NONCE, body, bound_to)
        except (InvalidTag, KeyError, struct.error):
            raise EnvelopeError from None

    def _cipher(self, purpose: Purpose, head: bytes) -> AESGCM:
        _, generation, salt = _HEAD.unpack(head)
        info = b"strongroom/1 envelope " + purpose.encode()
        return AESGCM(HKDF(SHA256(), 32, salt=salt, info=info).derive(self._keys[generation]))
