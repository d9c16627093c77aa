"""Key derivation, and the sealing of small records, each under a key of its own.

The native extension does these several times as fast as `cryptography`, which stands in without it.
"""

import hmac

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_NONCE = bytes(12)


class Portable:
    @staticmethod
    def derive(key: bytes, salt: bytes, info: bytes, size: int) -> bytes:
        """HKDF-SHA-256."""
        return HKDF(SHA256(), size, salt=salt, info=info).derive(key)

    @staticmethod
    def mac(key: bytes, data: bytes) -> bytes:
        return hmac.digest(key, data, "sha256")

    @staticmethod
    def seal_record(
        key: bytes, salt: bytes, info: bytes, plaintext: bytes, bound_to: bytes
    ) -> bytes:
        """AES-256-GCM under the derived key, with a nonce of zeros. Never use a salt twice."""
        return AESGCM(Portable.derive(key, salt, info, 32)).encrypt(_NONCE, plaintext, bound_to)

    @staticmethod
    def open_record(
        key: bytes, salt: bytes, info: bytes, body: bytes, bound_to: bytes
    ) -> bytes | None:
        try:
            return AESGCM(Portable.derive(key, salt, info, 32)).decrypt(_NONCE, body, bound_to)
        except InvalidTag:
            return None


try:
    from offload._native import derive, mac, open_record, seal_record
except ImportError:
    derive, mac = Portable.derive, Portable.mac
    seal_record, open_record = Portable.seal_record, Portable.open_record

__all__ = ["derive", "mac", "open_record", "seal_record"]
