"""The extension's own edge: it must refuse what would take it out of bounds."""

import multiprocessing
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offload import crc
from tests.library.blobs import seal, unseal
from tests.support import EPOCH, F, native_extension, noise

KEYS = bytes(96)


@pytest.mark.parametrize(
    ("suite", "keys", "first", "last", "pieces"),
    [
        (0, KEYS, 0, True, [b"x"]),
        (9, KEYS, 0, True, [b"x"]),
        (1, KEYS[:95], 0, True, [b"x"]),
        (1, KEYS, 63, True, [bytes(F + 1)]),
        (1, KEYS, 0, False, [bytes(F - 1)]),
        (1, KEYS, 0, False, []),
        (1, KEYS, 0, True, [memoryview(bytes(10))[::2]]),
    ],
    ids=["suite 0", "suite 9", "short keys", "two epochs", "part frame", "nothing", "strided"],
)
def test_seal_refuses_an_inconsistent_batch(suite, keys, first, last, pieces):
    with pytest.raises(ValueError, match=r"\w+ \w+"):
        native_extension().seal(suite, keys, first, last, pieces, True, 2, False)


@given(st.integers(1, 8), st.integers(0, 2**62), st.binary(max_size=200), st.booleans())
def test_open_refuses_arbitrary_bytes(suite, length, stored, small):
    native = native_extension()
    length = max(len(stored) - 32, 0) if small else length
    with pytest.raises((ValueError, native.BadFrame)):
        native.open(suite, KEYS, 0, True, length, stored, True, 2, False)


@given(st.binary(max_size=300), st.integers(0, 200_000))
def test_crcs_join_as_zlib_runs_on(left, size):
    right = noise(size)
    assert crc.join(zlib.crc32(left), zlib.crc32(right), size) == zlib.crc32(left + right)


def round_trip():
    assert unseal(seal(noise(3 * EPOCH), "3des")) == noise(3 * EPOCH)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_library_works_after_a_fork():
    native_extension()
    round_trip()
    child = multiprocessing.get_context("fork").Process(target=round_trip, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
