"""SEAL 3.0 in NumPy, with big-endian output and 4,096 bytes for each index.

From Rogaway and Coppersmith, "A Software-Optimized Encryption Algorithm". Every 1 KiB sub-block is
independent, so each is one element of the arrays `a`, `b`, `c` and `d`.
"""

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]

_SUB_BLOCK = 1024
_SUB_BLOCKS_PER_INDEX = 4


def keystream(key: bytes, first_index: int, length: int) -> bytes:
    lanes = np.arange(-(-length // _SUB_BLOCK), dtype=np.uint32)
    if first_index + (len(lanes) - 1) // _SUB_BLOCKS_PER_INDEX > 0xFFFFFFFF:
        raise ValueError("SEAL's index would pass 2^32 - 1")
    t, s, r = tables(key)
    n = lanes // np.uint32(_SUB_BLOCKS_PER_INDEX) + np.uint32(first_index)
    row = 4 * (lanes % _SUB_BLOCKS_PER_INDEX)

    a, b, c, d = (_rotr(n, 8 * i) ^ r[row + i] for i in range(4))
    a, b, c, d = _stir(t, *_stir(t, a, b, c, d))
    saved = ((d, b), (a, c))
    a, b, c, d = _stir(t, a, b, c, d)

    out = np.empty((len(lanes), 64, 4), dtype=">u4")
    for i in range(64):
        p = a & 0x7FC
        a = _rotr(a, 9)
        b = (b + t[p >> 2]) ^ a
        q = b & 0x7FC
        b = _rotr(b, 9)
        c = (c ^ t[q >> 2]) + b
        p = (p + c) & 0x7FC
        c = _rotr(c, 9)
        d = (d + t[p >> 2]) ^ c
        q = (q + d) & 0x7FC
        d = _rotr(d, 9)
        a = (a ^ t[q >> 2]) + d
        p = (p + a) & 0x7FC
        b, a = b ^ t[p >> 2], _rotr(a, 9)
        q = (q + b) & 0x7FC
        c, b = c + t[q >> 2], _rotr(b, 9)
        p = (p + c) & 0x7FC
        d, c = d ^ t[p >> 2], _rotr(c, 9)
        q = (q + d) & 0x7FC
        a, d = a + t[q >> 2], _rotr(d, 9)
        out[:, i, 0], out[:, i, 1] = b + s[4 * i], c ^ s[4 * i + 1]
        out[:, i, 2], out[:, i, 3] = d + s[4 * i + 2], a ^ s[4 * i + 3]
        u, v = saved[i % 2]
        a, b, c, d = a + u, b + v, c ^ u, d ^ v
    return out.tobytes()[:length]


def tables(key: bytes) -> tuple[Words, Words, Words]:
    """The tables T, S and R."""
    wanted = np.r_[0:512, 0x1000:0x1100, 0x2000 : 0x2000 + 4 * _SUB_BLOCKS_PER_INDEX]
    words = _compress(key, (wanted // 5).astype(np.uint32))[wanted % 5, np.arange(len(wanted))]
    return words[:512], words[512:768], words[768:]


def _compress(key: bytes, first_words: Words) -> Words:
    """SHA-1's compression function, with the key as its chaining value."""
    w = [first_words] + [np.zeros_like(first_words)] * 15
    for i in range(16, 80):
        w.append(_rotr(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 31))
    start = np.array([np.full_like(first_words, word) for word in np.frombuffer(key, ">u4")])
    a, b, c, d, e = start
    for i in range(80):
        if i < 20:
            f = ((b & c) | (~b & d)) + 0x5A827999
        elif i < 40:
            f = (b ^ c ^ d) + 0x6ED9EBA1
        elif i < 60:
            f = ((b & c) | (b & d) | (c & d)) + 0x8F1BBCDC
        else:
            f = (b ^ c ^ d) + 0xCA62C1D6
        a, b, c, d, e = _rotr(a, 27) + f + e + w[i], a, _rotr(b, 2), c, d
    result: Words = start + np.array([a, b, c, d, e])
    return result


def _stir(t: Words, a: Words, b: Words, c: Words, d: Words) -> tuple[Words, Words, Words, Words]:
    b, a = b + t[(a & 0x7FC) >> 2], _rotr(a, 9)
    c, b = c + t[(b & 0x7FC) >> 2], _rotr(b, 9)
    d, c = d + t[(c & 0x7FC) >> 2], _rotr(c, 9)
    a, d = a + t[(d & 0x7FC) >> 2], _rotr(d, 9)
    return a, b, c, d


def _rotr(x: Words, bits: int) -> Words:
    return (x >> np.uint32(bits)) | (x << np.uint32(-bits % 32))
