"""The CPU ciphers, built from the Rust crate in `offload/native`.

Every function raises ValueError for an inconsistent argument, and may be called from many
threads at once. All but the briefest calls release the GIL. Buffers must be contiguous and
must not change during a call, and only a `keystream` is ever modified. `threads` is the most
cores that a call may use. `portable` turns off the kernels for AVX2, AVX-512 and NEON, and takes
AES-GCM and ChaCha20-Poly1305 from `ring`.
"""

from collections.abc import Sequence
from typing import TypeAlias

_Buffer: TypeAlias = bytes | bytearray | memoryview

class BadFrame(Exception):
    """`args[0]` is the lowest frame number with an unexpected length header or a wrong tag."""

class WrongKeystream(Exception):
    """`args[0]` is the lowest frame number whose keystream does not match its digest."""

def seal(
    suite: int,
    keys: bytes,
    first: int,
    last: bool,
    pieces: Sequence[_Buffer],
    checksum: bool,
    threads: int,
    portable: bool,
) -> tuple[bytes, int]:
    """Seal the concatenation of `pieces` as frames numbered from `first`, within one epoch.

    `keys` is the epoch's 96 bytes. Unless the batch is the blob's `last`, it must be whole
    frames. Returns the stored frames, and the plaintext's CRC-32 (0 without `checksum`).
    """

def open(
    suite: int,
    keys: bytes,
    first: int,
    last: bool,
    length: int,
    stored: _Buffer,
    checksum: bool,
    threads: int,
    portable: bool,
) -> tuple[bytes, int]:
    """Reverse `seal` for `length` bytes of plaintext, or raise BadFrame.

    `stored` is copied first, unless it is `bytes` or a view of `bytes`.
    """

def seal_with(
    suite: int,
    keys: bytes,
    first: int,
    last: bool,
    pieces: Sequence[_Buffer],
    checksum: bool,
    threads: int,
    keystream: bytearray | memoryview,
    digest_key: bytes,
    digests: _Buffer,
) -> tuple[bytes, int]:
    """Do as `seal` for 3-DES or SEAL, with keystream that was made elsewhere.

    `keystream` has 65,536 bytes for each frame. Its last frame may be shorter than that, but not
    shorter than the batch's. `digests` has 16 bytes for each frame: the AES-256-GCM tag, under
    `digest_key` and the frame's nonce, with no associated data and with the frame's whole keystream
    as the ciphertext. Raises WrongKeystream if one differs.

    Unless it raises ValueError, the call leaves `keystream` all zeros.
    """

def open_with(
    suite: int,
    keys: bytes,
    first: int,
    last: bool,
    length: int,
    stored: _Buffer,
    checksum: bool,
    threads: int,
    keystream: bytearray | memoryview,
    digest_key: bytes,
    digests: _Buffer,
) -> tuple[bytes, int]:
    """Do as `open`, with keystream as for `seal_with`. WrongKeystream comes before BadFrame."""

def keystream_matches(suite: int, keys: bytes, frame: int, keystream: _Buffer) -> bool:
    """Say whether `keystream`, of at most 65,536 bytes, is the start of that frame's keystream."""

def bare(
    suite: int, key: bytes, nonce: bytes, data: _Buffer, aad: bytes, threads: int, portable: bool
) -> bytes:
    """Encrypt with the suite's cipher alone, for test vectors and benchmarks.

    An AEAD takes a 12-byte nonce and appends its tag; only these take `aad`, and CCM takes less
    than 16 MiB. CBC takes the IV and whole blocks. 3-DES takes the first counter block, and is
    single DES under an 8-byte key. SEAL takes the 4-byte first index, which must not wrap.
    """

def bare_frames(suite: int, key: bytes, first: int, data: _Buffer, threads: int) -> bytes:
    """Encrypt each frame as a message whose nonce or IV is its number, and drop the tags.

    Not for the legacy suites, whose keystream runs on from frame to frame.
    """

def seal_lanes() -> list[int]:
    """The numbers of lanes that `seal_trial` takes on this machine."""

def seal_trial(key: bytes, length: int, session: int, lanes: int, threads: int) -> bytes:
    """Make `length` bytes of SEAL's keystream, to be timed, with a new key every `session` bytes.

    Both are multiples of 4,096, and `session` a power of two. Session n has `key` with n XORed
    into its last 8 bytes, big-endian, and begins at index 0. Returns the XOR of all 32 KiB pieces.
    """

def crc32(data: _Buffer, value: int = 0) -> int:
    """Continue the CRC-32 `value` over `data`, as `zlib.crc32` does."""

def join_crcs(left: int, right: int, right_length: int) -> int:
    """As `offload.crc.portable_join`."""

def derive(key: bytes, salt: bytes, info: bytes, size: int) -> bytes:
    """This and the next three are as in `offload.portable_records`."""

def mac(key: bytes, data: bytes) -> bytes: ...
def seal_record(
    key: bytes, salt: bytes, info: bytes, plaintext: bytes, bound_to: bytes
) -> bytes: ...
def open_record(
    key: bytes, salt: bytes, info: bytes, body: bytes, bound_to: bytes
) -> bytes | None: ...
def open_texts(
    keys: Sequence[tuple[int, bytes]],
    info: bytes,
    store_id: bytes,
    record_ids: bytes,
    data: bytes,
    spans: bytes,
) -> bytes:
    """Open many envelopes (docs/reference/format.md), each of a text padded with zeros.

    `keys` are the root keys by generation, and `info` is HKDF's. Each envelope has 16 bytes in
    `record_ids`, and two native 64-bit integers in `spans`: its start and end in `data`. Returns
    the texts unpadded, each followed by a zero byte. One that fails to open is empty.
    """

def sort_texts(columns: Sequence[bytes]) -> bytes:
    """Give the numbers of a table's rows, as native 64-bit integers, in the order of their bytes.

    A column holds its texts, each followed by a zero byte. Later columns settle ties.
    """

def instruction_set(portable: bool) -> str:
    """Name the widest that the kernels use: "AVX-512", "AVX2", "NEON" or "portable"."""

def usable_cores() -> int:
    """The cores that this thread may use, within a container's CPU quota."""
