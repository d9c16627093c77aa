"""The one way that small records are sealed. docs/reference/format.md gives the layout."""

import os
import struct
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offload.records import open_record, seal_record

try:
    from offload._native import open_texts as _open_natively
except ImportError:
    _open_natively = None  # type: ignore[assignment]

Purpose = Literal[
    "ring",
    "manifest",
    "snapshot",
    "name",
    "path",
    "upload",
    "piece",
    "totp",
    "link",
    "audit",
    "access",
    "revocation",
    "deletion",
    "change",
    "checksums",
    "properties",
    "lock",
    "login",
    "s3",
    "spelling",
    "index",
    "sender",
]

_VERSION = 1
_HEAD = struct.Struct(">BI32s")
_ID_SIZE = 16


class EnvelopeError(Exception):
    """The envelope is damaged, or belongs to another key, store, record or purpose."""


class Packed(NamedTuple):
    """Many envelopes in one buffer, which spares an object for each."""

    record_ids: bytes
    """16 bytes for each."""
    data: bytes
    spans: NDArray[np.int64]
    """A row for each: where in `data` it starts and ends."""


class Envelopes:
    """Seals under one generation of the keys, and opens under any."""

    def __init__(
        self, store_id: bytes, keys: Mapping[int, bytes], generation: int | None = None
    ) -> None:
        self._generation = max(keys) if generation is None else generation
        self._store_id = store_id
        self._keys = keys

    def seal(self, purpose: Purpose, record_id: bytes, plaintext: bytes) -> bytes:
        key, salt = self._keys[self._generation], os.urandom(32)
        head = _HEAD.pack(_VERSION, self._generation, salt)
        bound_to = head + self._store_id + record_id
        return head + seal_record(key, salt, _info(purpose), plaintext, bound_to)

    def open(self, purpose: Purpose, record_id: bytes, sealed: bytes) -> bytes:
        head, body = sealed[: _HEAD.size], sealed[_HEAD.size :]
        try:
            _, generation, salt = _HEAD.unpack(head)
            key = self._keys[generation]
        except (KeyError, struct.error):
            raise EnvelopeError from None
        plaintext = open_record(key, salt, _info(purpose), body, head + self._store_id + record_id)
        if plaintext is None:
            raise EnvelopeError
        return plaintext

    def open_texts(self, purpose: Purpose, packed: Packed) -> list[str]:
        """Open texts that hold no zero byte but their padding. A damaged one comes back empty."""
        if _open_natively is None:
            return self.open_texts_singly(purpose, packed)
        ids, data, spans = packed
        keys = list(self._keys.items())
        texts = _open_natively(keys, _info(purpose), self._store_id, ids, data, spans.tobytes())
        return texts.decode().split("\0")[:-1]

    def open_texts_singly(self, purpose: Purpose, packed: Packed) -> list[str]:
        """`open_texts` where the native extension isn't built."""
        texts = []
        for row, (start, end) in enumerate(packed.spans.tolist()):
            record_id = packed.record_ids[row * _ID_SIZE : (row + 1) * _ID_SIZE]
            try:
                text = self.open(purpose, record_id, packed.data[start:end])
            except EnvelopeError:
                text = b""
            texts.append(text.rstrip(b"\0").decode())
        return texts


def generation_of(sealed: bytes) -> int:
    return int.from_bytes(sealed[1:5])


def _info(purpose: Purpose) -> bytes:
    return b"strongroom/1 envelope " + purpose.encode()
