"""Digests of content, in base64 under their names in RFC 9530."""

import base64
import hashlib
from collections.abc import Iterable

from offload.format import Buffer

ALGORITHMS = {"md5": "md5", "sha": "sha1", "sha-256": "sha256", "sha-512": "sha512"}
"""The name that hashlib has for each."""


class Running:
    def __init__(self, names: Iterable[str]) -> None:
        self._hashes = {
            name: hashlib.new(ALGORITHMS[name], usedforsecurity=False) for name in names
        }

    def update(self, chunk: Buffer) -> None:
        for each in self._hashes.values():
            each.update(chunk)

    def result(self) -> dict[str, str]:
        return {
            name: base64.b64encode(each.digest()).decode() for name, each in self._hashes.items()
        }


def of(chunks: Iterable[Buffer], names: Iterable[str]) -> dict[str, str]:
    running = Running(names)
    for chunk in chunks:
        running.update(chunk)
    return running.result()
