"""A reader of stored format 1, written only from docs/reference/format.md and SEAL 3.0's paper.

It shares no code with the service, so whatever it reads shows that the page is right and complete.
Keep it so: change it only to follow the page.
"""

import base64
import hmac
import json
import re
import sqlite3
import struct
import unicodedata
import zlib
from contextlib import closing
from datetime import datetime
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESCCM, AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

FRAME = 65536
KEY_SIZES = {1: 32, 2: 16, 3: 16, 4: 32, 5: 16, 6: 32, 7: 24, 8: 20}
AEADS = {1: AESGCM, 2: AESGCM, 3: AESCCM, 4: ChaCha20Poly1305}
CBC_SUITES = (5, 6)
TRIPLE_DES_SUITE = 7
WORD = 0xFFFFFFFF


class Refused(Exception):  # noqa: N818
    """The stored bytes are not what the format allows."""


def require(condition, reason):
    if not condition:
        raise Refused(reason)


def hkdf(key, salt, info, size):
    return HKDF(SHA256(), size, salt, info).derive(key)


def aead_open(aead, nonce, sealed, associated):
    try:
        return aead.decrypt(nonce, sealed, associated)
    except InvalidTag:
        raise Refused("wrong tag") from None


def rotr(x, bits):
    return (x >> bits | x << 32 - bits) & WORD


def sha1_compress(state, first_word):
    w = [first_word] + [0] * 15
    for t in range(16, 80):
        w.append(rotr(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 31))
    a, b, c, d, e = state
    for t in range(80):
        if t < 20:
            f = (b & c | ~b & d) + 0x5A827999
        elif t < 40:
            f = (b ^ c ^ d) + 0x6ED9EBA1
        elif t < 60:
            f = (b & c | b & d | c & d) + 0x8F1BBCDC
        else:
            f = (b ^ c ^ d) + 0xCA62C1D6
        a, b, c, d, e = (rotr(a, 27) + f + e + w[t]) & WORD, a, rotr(b, 2), c, d
    return [(x + y) & WORD for x, y in zip(state, (a, b, c, d, e), strict=True)]


@lru_cache(maxsize=1)
def seal_tables(key):
    state = struct.unpack(">5I", key)

    def gamma(start, count):
        blocks = range(start // 5, (start + count) // 5 + 1)
        return [word for q in blocks for word in sha1_compress(state, q)][start % 5 :][:count]

    return gamma(0, 512), gamma(0x1000, 256), gamma(0x2000, 16)


def seal_kibibyte(key, index, part):
    t, s, r = seal_tables(key)
    a, b, c, d = (rotr(index, 8 * j) ^ r[4 * part + j] for j in range(4))
    for stir in range(3):
        if stir == 2:
            updates = (d, b), (a, c)
        for _ in range(4):  # One step, then the registers shift along.
            a, b, c, d = (b + t[(a & 0x7FC) >> 2]) & WORD, c, d, rotr(a, 9)
    words = []
    for i in range(64):
        p = a & 0x7FC
        a = rotr(a, 9)
        b = ((b + t[p >> 2]) & WORD) ^ a
        q = b & 0x7FC
        b = rotr(b, 9)
        c = ((c ^ t[q >> 2]) + b) & WORD
        p = (p + c) & 0x7FC
        c = rotr(c, 9)
        d = ((d + t[p >> 2]) & WORD) ^ c
        q = (q + d) & 0x7FC
        d = rotr(d, 9)
        a = ((a ^ t[q >> 2]) + d) & WORD
        p = (p + a) & 0x7FC
        a, b = rotr(a, 9), b ^ t[p >> 2]
        q = (q + b) & 0x7FC
        b, c = rotr(b, 9), (c + t[q >> 2]) & WORD
        p = (p + c) & 0x7FC
        c, d = rotr(c, 9), d ^ t[p >> 2]
        q = (q + d) & 0x7FC
        d, a = rotr(d, 9), (a + t[q >> 2]) & WORD
        words += (
            (b + s[4 * i]) & WORD,
            c ^ s[4 * i + 1],
            (d + s[4 * i + 2]) & WORD,
            a ^ s[4 * i + 3],
        )
        u, v = updates[i % 2]
        a, b, c, d = (a + u) & WORD, (b + v) & WORD, c ^ u, d ^ v
    return struct.pack(">256I", *words)


def seal_keystream(key, offset, size):
    starts = range(offset, offset + size, 1024)
    return b"".join(seal_kibibyte(key, at // 4096, at % 4096 // 1024) for at in starts)


def triple_des_keystream(key, offset, size):
    counters = b"".join((at // 8).to_bytes(8, "big") for at in range(offset, offset + size, 8))
    return Cipher(TripleDES(key), modes.ECB()).encryptor().update(counters)


def open_frame(suite, epoch_keys, number, length_header, sealed):
    """The frame's plaintext, with CBC's padding still on it."""
    n = KEY_SIZES[suite]
    key, mac_key, iv_key = epoch_keys[:n], epoch_keys[32:64], epoch_keys[64 : 64 + n]
    nonce = number.to_bytes(12, "big")
    if suite in AEADS:
        return aead_open(AEADS[suite](key), nonce, sealed, length_header)
    ciphertext, tag = sealed[:-16], sealed[-16:]
    aead_open(AESGCM(mac_key), nonce, tag, length_header + ciphertext)
    if suite in CBC_SUITES:
        iv = Cipher(algorithms.AES(iv_key), modes.ECB()).encryptor().update(nonce + bytes(4))
        return Cipher(algorithms.AES(key), modes.CBC(iv)).decryptor().update(ciphertext)
    keystream = triple_des_keystream if suite == TRIPLE_DES_SUITE else seal_keystream
    size = len(ciphertext)
    pad = keystream(key, number % 64 * FRAME, size)[:size]
    return (int.from_bytes(ciphertext, "big") ^ int.from_bytes(pad, "big")).to_bytes(size, "big")


def read_blob(file_key, blob):
    require(len(blob) >= 80, "the blob ends inside its header")
    fields = blob[:48]
    magic, version, suite, frame_size = struct.unpack_from(">8sHHI", fields)
    require(magic == b"SRBLOB\r\n", "wrong magic")
    require(version == 1, "wrong version")
    header_key = hkdf(file_key, fields, b"strongroom/1 header", 32)
    expected = hmac.digest(header_key, fields, "sha256")
    require(hmac.compare_digest(expected, blob[48:80]), "wrong header HMAC")
    require(suite in KEY_SIZES, "wrong suite")
    require(frame_size == FRAME, "wrong frame size")

    frames, at, last = [], 80, 0
    while not last:
        number, length_header = len(frames), blob[at : at + 16]
        require(len(length_header) == 16, "the blob ends before a last frame")
        length, last, stored_number = struct.unpack(">IIQ", length_header)
        require(stored_number == number, "wrong frame number")
        require(last in (0, 1), "wrong last-frame flag")
        shortest = FRAME if not last else 1 if number else 0
        require(shortest <= length <= FRAME, "wrong frame length")
        end = at + 32 + length + (-length % 16 if suite in CBC_SUITES else 0)
        require(end <= len(blob), "the blob ends inside a frame")
        info = b"strongroom/1 epoch" + (number // 64).to_bytes(8, "big")
        keys = hkdf(file_key, fields, info, 96)
        frames.append(open_frame(suite, keys, number, length_header, blob[at + 16 : end])[:length])
        at = end
    require(at == len(blob), "the blob goes on after its last frame")
    return b"".join(frames)


def read_master_key(path):
    text = "".join(path.read_text(encoding="utf-8-sig").split())
    try:
        key = bytes.fromhex(text) if len(text) == 64 else base64.b64decode(text, validate=True)
    except ValueError:
        raise Refused("the master key is neither hex nor base64") from None
    require(len(key) == 32, "the master key is not 32 bytes")
    return key


class Store:
    def __init__(self, data_folder, master_key_file):
        self._objects = data_folder / "store"
        self._catalogue = data_folder.resolve() / "catalogue.sqlite3"
        rings = [p for p in self._objects.glob("rings/*") if re.fullmatch("[0-9]{8}", p.name)]
        require(rings, "no key ring")
        line, _, envelope = max(rings).read_bytes().partition(b"\n")
        try:
            header = json.loads(line)
            require(header["format"] == 1, "unknown ring format")
            require(header["master"]["source"] == "file", "unknown source of the master key")
            self._store_id = bytes.fromhex(header["store_id"])
        except (ValueError, KeyError, TypeError):
            raise Refused("malformed ring header") from None
        self._roots = {0: read_master_key(master_key_file)}  # Only until the ring is open.
        ring = json.loads(self._open(envelope, b"ring", line))
        self._roots = {int(number): bytes.fromhex(key) for number, key in ring["roots"].items()}
        self._name_index_key = bytes.fromhex(ring["name_index"])

    def manifests(self):
        """Every manifest's JSON, by its id in hex."""
        paths = sorted(self._objects.glob("manifests/*/*"))
        return {path.name: self._manifest(path.name)[0] for path in paths}

    def content(self, manifest_id):
        manifest, tail = self._manifest(manifest_id)
        parts = []
        for entry in manifest["blobs"]:
            if "embedded" in entry:
                offset, size = entry["embedded"]
                require(0 <= offset <= offset + size <= len(tail), "a blob lies outside the tail")
                blob = tail[offset : offset + size]
            else:
                blob = self._read(f"blobs/{manifest_id[:2]}/{manifest_id}/{entry['id']}")
            require(blob[:80].hex() == entry["header"], "not the header that the manifest gives")
            part = read_blob(bytes.fromhex(manifest["file_key"]), blob)
            require(len(part) == entry["length"], "not the length that the manifest gives")
            require(zlib.crc32(part) == entry["crc32"], "not the CRC that the manifest gives")
            parts.append(part)
        return b"".join(parts)

    def files_by_upload_path(self):
        """Each file's latest version, without the catalogue. If paths clash, the newest wins."""
        manifests = self.manifests()
        ids = sorted(manifests, key=lambda i: datetime.fromisoformat(manifests[i]["created_at"]))
        latest = {manifests[i]["file_id"]: i for i in ids}
        by_path = {manifests[i]["path"]: i for i in ids if latest[manifests[i]["file_id"]] == i}
        return {path: self.content(i) for path, i in by_path.items()}

    def files_of(self, account_name):
        """The current content of the account's files, by present path."""
        files, folders = {}, [(self._home(account_name), "")]
        while folders:
            parent_id, prefix = folders.pop()
            sql = "SELECT id, sealed_name, name_hash, version_id FROM nodes WHERE parent_id = ?"
            for node_id, sealed_name, name_hash, version_id in self._query(sql, parent_id):
                name = self._open_text(sealed_name, b"name", node_id)
                hashed = parent_id + unicodedata.normalize("NFC", name).encode()
                expected = hmac.digest(self._name_index_key, hashed, "sha256")
                require(name_hash == expected, "wrong name hash")
                if version_id is None:
                    folders.append((node_id, f"{prefix}{name}/"))
                else:
                    files[prefix + name] = self.content(version_id.hex())
        return files

    def trash_of(self, account_name):
        """The paths of the items in the account's trash, sorted."""
        sql = "SELECT node_id, sealed_path FROM trash WHERE space_id = ?"
        rows = self._query(sql, self._home(account_name))
        return sorted(self._open_text(sealed, b"path", node_id) for node_id, sealed in rows)

    def _read(self, name):
        try:
            return (self._objects / name).read_bytes()
        except FileNotFoundError:
            raise Refused(f"{name} is missing") from None

    def _open(self, envelope, purpose, record_id):
        require(len(envelope) >= 37 + 16, "the envelope is cut short")
        version, generation, salt = struct.unpack_from(">BI32s", envelope)
        require(version == 1, "wrong envelope version")
        require(generation in self._roots, "unknown generation")
        key = hkdf(self._roots[generation], salt, b"strongroom/1 envelope " + purpose, 32)
        associated = envelope[:37] + self._store_id + record_id
        return aead_open(AESGCM(key), bytes(12), envelope[37:], associated)

    def _open_text(self, envelope, purpose, node_id):
        padded = self._open(envelope, purpose, node_id)
        require(len(padded) % 32 == 0, "wrong padding")
        return padded.rstrip(b"\0").decode()

    def _manifest(self, manifest_id):
        envelope = self._read(f"manifests/{manifest_id[:2]}/{manifest_id}")
        plaintext = self._open(envelope, b"manifest", bytes.fromhex(manifest_id))
        end = 4 + int.from_bytes(plaintext[:4], "big")
        require(end <= len(plaintext), "the manifest ends inside its JSON")
        return json.loads(plaintext[4:end].decode()), plaintext[end:]

    def _query(self, sql, *parameters):
        with closing(sqlite3.connect(f"{self._catalogue.as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(sql, parameters).fetchall()

    def _home(self, account_name):
        rows = self._query("SELECT home_id FROM accounts WHERE name = ?", account_name)
        if not rows:
            raise KeyError(account_name)
        return rows[0][0]
