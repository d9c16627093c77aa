"""The eight cipher suites. Their numbers are part of the stored format."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from offload.errors import UnknownCipherError


@dataclass(frozen=True, slots=True)
class Suite:
    number: int
    name: str
    key_size: int
    nonce_size: int = 12
    """What the bare cipher takes as its nonce, IV, first counter or first index."""
    padded_to: int = 1
    legacy: bool = False
    bytes_per_count: int = 0
    """If its nonce is a counter or an index: the keystream that each value gives."""


SUITES: Mapping[str, Suite] = MappingProxyType(
    {
        suite.name: suite
        for suite in (
            Suite(1, "aes-256-gcm", 32),
            Suite(2, "aes-128-gcm", 16),
            Suite(3, "aes-128-ccm", 16),
            Suite(4, "chacha20-poly1305", 32),
            Suite(5, "aes-128-cbc", 16, nonce_size=16, padded_to=16),
            Suite(6, "aes-256-cbc", 32, nonce_size=16, padded_to=16),
            Suite(7, "3des", 24, nonce_size=8, legacy=True, bytes_per_count=8),
            Suite(8, "seal", 20, nonce_size=4, legacy=True, bytes_per_count=4096),
        )
    }
)
BY_NUMBER: Mapping[int, Suite] = MappingProxyType({s.number: s for s in SUITES.values()})
DEFAULT_CIPHER = "aes-256-gcm"


def suite_named(name: str) -> Suite:
    try:
        return SUITES[name]
    except KeyError:
        raise UnknownCipherError(f"Unknown cipher. Choose one of: {', '.join(SUITES)}.") from None
