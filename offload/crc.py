"""Joins the CRC-32s of batches, which finish on different devices, into that of the whole."""

from functools import lru_cache

_POLYNOMIAL = 0xEDB88320
_ONE = 1 << 31  # CRC-32 is reflected: the top bit is x^0.


def portable_join(left: int, right: int, right_length: int) -> int:
    """The CRC-32 of A followed by B, from those of A and B and the length of B."""
    return _multiply(left, _shift(right_length)) ^ right if left else right


def _multiply(a: int, b: int) -> int:
    product = 0
    while a:
        if a & _ONE:
            product ^= b
        a = (a << 1) & 0xFFFFFFFF
        b = (b >> 1) ^ _POLYNOMIAL if b & 1 else b >> 1
    return product


@lru_cache(maxsize=512)
def _shift(length: int) -> int:
    """x^(8 * length) modulo the polynomial."""
    if length < 2:
        return _ONE >> (8 * length)
    half = _shift(length // 2)
    return _multiply(_multiply(half, half), _shift(length % 2))


try:
    from offload._native import join_crcs as join
except ImportError:
    join = portable_join

__all__ = ["join", "portable_join"]
