"""S3's checksums, each in base64, and those of objects that are made of parts."""

import base64
import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, Protocol

from app.api.s3.errors import not_implemented
from offload.format import Buffer

FULL, COMPOSITE = "FULL_OBJECT", "COMPOSITE"
CRC_SIZES = {"CRC32": 4, "CRC32C": 4, "CRC64NVME": 8}
ALGORITHMS = (*CRC_SIZES, "SHA1", "SHA256")


class Checksum(NamedTuple):
    algorithm: str
    value: str
    kind: str = FULL

    @property
    def headers(self) -> dict[str, str]:
        return {header_of(self.algorithm): self.value, "x-amz-checksum-type": self.kind}

    @property
    def fields(self) -> dict[str, str]:
        return {f"Checksum{self.algorithm}": self.value, "ChecksumType": self.kind}


class Hash(Protocol):
    def update(self, data: Buffer, /) -> None: ...

    def digest(self) -> bytes: ...


class _Crc:
    def __init__(self, algorithm: str) -> None:
        self._size, self._step, self._value = CRC_SIZES[algorithm], _crt(algorithm.lower()), 0

    def update(self, data: Buffer, /) -> None:
        self._value = self._step(data, self._value)

    def digest(self) -> bytes:
        return self._value.to_bytes(self._size)


def named(algorithm: str) -> str:
    if algorithm.upper() not in ALGORITHMS:
        raise not_implemented(f"checksums other than {', '.join(ALGORITHMS)}")
    return algorithm.upper()


@cache
def header_of(algorithm: str) -> str:
    return f"x-amz-checksum-{algorithm.lower()}"


def new(algorithm: str) -> Hash:
    """For one of `ALGORITHMS`, or MD5."""
    if algorithm in CRC_SIZES:
        return _Crc(algorithm)
    return hashlib.new(algorithm.lower(), usedforsecurity=False)


def encoded(digest: bytes) -> str:
    return base64.b64encode(digest).decode()


def of_digests(algorithm: str, values: Sequence[str]) -> bytes:
    """The digest of the parts' digests."""
    whole = new(algorithm)
    whole.update(b"".join(map(base64.b64decode, values)))
    return whole.digest()


def of_parts(algorithm: str, kind: str, parts: Sequence[tuple[str, int]]) -> Checksum:
    """From each part's checksum and size, without reading any."""
    if kind == COMPOSITE:
        digest = of_digests(algorithm, [value for value, _ in parts])
        return Checksum(algorithm, f"{encoded(digest)}-{len(parts)}", kind)
    combine, whole = _crt(f"combine_{algorithm.lower()}"), 0
    for value, size in parts:
        whole = combine(whole, int.from_bytes(base64.b64decode(value)), size)
    return Checksum(algorithm, encoded(whole.to_bytes(CRC_SIZES[algorithm])))


def _crt(name: str) -> Callable[..., int]:
    """The library is large, and a server that no S3 client uses needn't load it."""
    from awscrt import checksums

    function: Callable[..., int] = getattr(checksums, name)
    return function
