"""The format in plain pycryptodome, a frame at a time.

It shares no cipher code with any other device. That makes it the oracle in tests, and the fallback
where the native extension can't be built.
"""

import hmac
import zlib
from typing import Any

from Crypto.Cipher import AES, DES, ChaCha20_Poly1305
from Crypto.Util.strxor import strxor

from offload.devices.contract import Batch, Device, Frame, Output
from offload.errors import DamagedFrameError
from offload.format import EPOCH_FRAMES, FRAME_SIZE, LENGTH_HEADER, TAG_SIZE, Buffer, stored_size
from offload.suites import Suite

_AEADS = ("aes-256-gcm", "aes-128-gcm", "aes-128-ccm", "chacha20-poly1305")
_SEAL_BYTES_PER_INDEX = 4096


class ReferenceDevice(Device):
    name = "reference"
    kind = "cpu"
    detail = "pycryptodome and NumPy"

    def run(self, batch: Batch) -> Output:
        source = b"".join(batch.pieces)
        if batch.direction == "seal":
            plaintext, data = source, _seal(batch, source)
        else:
            plaintext = data = _open(batch, source)
        return Output(data, zlib.crc32(plaintext) if batch.checksum else 0)

    def bare(self, suite: Suite, key: bytes, nonce: bytes, data: Buffer, aad: bytes = b"") -> bytes:
        if suite.name in _AEADS:
            return b"".join(_aead(suite, key, nonce, aad).encrypt_and_digest(data))
        if suite.legacy:
            return _xor(data, _keystream(suite, key, int.from_bytes(nonce), len(data)))
        return AES.new(key, AES.MODE_CBC, iv=nonce).encrypt(data)


def _seal(batch: Batch, plaintext: bytes) -> bytes:
    suite, key = batch.suite, batch.keys[: batch.suite.key_size]
    if suite.legacy:
        plaintext = _xor(plaintext, _batch_keystream(batch))
    parts = []
    for index, frame in enumerate(batch.frames()):
        header = LENGTH_HEADER.pack(*frame)
        body = plaintext[index * FRAME_SIZE : (index + 1) * FRAME_SIZE]
        if suite.name in _AEADS:
            body, tag = _aead(suite, key, _nonce(frame), header).encrypt_and_digest(body)
        else:
            if not suite.legacy:
                body = _cbc(batch, frame).encrypt(body + bytes(-len(body) % suite.padded_to))
            tag = _gmac(batch, frame, header + body)
        parts += [header, body, tag]
    return b"".join(parts)


def _open(batch: Batch, stored: bytes) -> bytes:
    suite, key = batch.suite, batch.keys[: batch.suite.key_size]
    parts = []
    start = 0
    for frame in batch.frames():
        end = start + stored_size(suite, frame.length)
        header = stored[start : start + LENGTH_HEADER.size]
        body = stored[start + LENGTH_HEADER.size : end - TAG_SIZE]
        tag = stored[end - TAG_SIZE : end]
        if header != LENGTH_HEADER.pack(*frame):
            raise DamagedFrameError(frame.number)
        if suite.name in _AEADS:
            try:
                body = _aead(suite, key, _nonce(frame), header).decrypt_and_verify(body, tag)
            except ValueError:
                raise DamagedFrameError(frame.number) from None
        elif not hmac.compare_digest(tag, _gmac(batch, frame, header + body)):
            raise DamagedFrameError(frame.number)
        elif not suite.legacy:
            body = _cbc(batch, frame).decrypt(body)[: frame.length]
        parts.append(body)
        start = end
    data = b"".join(parts)
    return _xor(data, _batch_keystream(batch)) if suite.legacy else data


def _nonce(frame: Frame) -> bytes:
    return frame.number.to_bytes(12)


def _aead(suite: Suite, key: bytes, nonce: bytes, aad: bytes) -> Any:
    cipher: Any
    if suite.name == "chacha20-poly1305":
        cipher = ChaCha20_Poly1305.new(key=key, nonce=nonce)
    elif suite.name == "aes-128-ccm":
        cipher = AES.new(key, AES.MODE_CCM, nonce=nonce, mac_len=TAG_SIZE)
    else:
        cipher = AES.new(key, AES.MODE_GCM, nonce=nonce, mac_len=TAG_SIZE)
    cipher.update(aad)
    return cipher


def _cbc(batch: Batch, frame: Frame) -> Any:
    size = batch.suite.key_size
    iv = AES.new(batch.keys[64 : 64 + size], AES.MODE_ECB).encrypt(_nonce(frame) + bytes(4))
    return AES.new(batch.keys[:size], AES.MODE_CBC, iv=iv)


def _gmac(batch: Batch, frame: Frame, data: bytes) -> bytes:
    mac = AES.new(batch.keys[32:64], AES.MODE_GCM, nonce=_nonce(frame))
    mac.update(data)
    return mac.digest()


def _batch_keystream(batch: Batch) -> bytes:
    offset = batch.first % EPOCH_FRAMES * FRAME_SIZE
    start = offset // (8 if batch.suite.name == "3des" else _SEAL_BYTES_PER_INDEX)
    return _keystream(batch.suite, batch.keys[: batch.suite.key_size], start, batch.length)


def _keystream(suite: Suite, key: bytes, start: int, length: int) -> bytes:
    # Imported here, as only legacy suites need NumPy, which is large and slow to load.
    import numpy as np

    from offload.devices import reference_seal

    if suite.name == "seal":
        return reference_seal.keystream(key, start, length)
    # Three passes of DES, since pycryptodome's DES3 refuses the equal keys of NIST's vectors.
    counters = np.arange(-(-length // 8), dtype=np.uint64) + np.uint64(start)
    blocks = DES.new(key[:8], DES.MODE_ECB).encrypt(counters.astype(">u8").tobytes())
    if len(key) > 8:
        blocks = DES.new(key[8:16], DES.MODE_ECB).decrypt(blocks)
        blocks = DES.new(key[16:], DES.MODE_ECB).encrypt(blocks)
    return blocks[:length]


def _xor(data: Buffer, keystream: bytes) -> bytes:
    return strxor(bytes(data), keystream) if keystream else b""
