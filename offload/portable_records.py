"""What `records` uses where the native extension isn't built."""

import hmac

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_NONCE = bytes(12)


def derive(key: bytes, salt: bytes, info: bytes, size: int) -> bytes:
    """HKDF-SHA-256."""
    return HKDF(SHA256(), size, salt=salt, info=info).derive(key)


def mac(key: bytes, data: bytes) -> bytes:
    return hmac.digest(key, data, "sha256")


def seal_record(key: bytes, salt: bytes, info: bytes, plaintext: bytes, bound_to: bytes) -> bytes:
    """AES-256-GCM under the derived key, with a nonce of zeros. Never use a salt twice."""
    return AESGCM(derive(key, salt, info, 32)).encrypt(_NONCE, plaintext, bound_to)


def open_record(key: bytes, salt: bytes, info: bytes, body: bytes, bound_to: bytes) -> bytes | None:
    try:
        return AESGCM(derive(key, salt, info, 32)).decrypt(_NONCE, body, bound_to)
    except InvalidTag:
        return None
