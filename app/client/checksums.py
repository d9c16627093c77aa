"""The checksums by which the client tells one content from another."""

import hashlib
import zlib


class Checksums:
    """The size, CRC-32 and SHA-256 of all the bytes added so far.

    The CRC-32 is what the server knows. The SHA-256 finds local changes, since a CRC misses all
    those inside a block that ends in its own CRC, as a PNG's chunks do.
    """

    def __init__(self) -> None:
        self.size = self.crc32 = 0
        self._sha256 = hashlib.sha256()

    @property
    def sha256(self) -> bytes:
        return self._sha256.digest()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self.crc32 = zlib.crc32(data, self.crc32)
        self._sha256.update(data)
