"""The native helpers for small records, against `cryptography`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offload import portable_records as portable
from tests.support import native_extension, noise

texts = st.binary(max_size=200)


@given(texts, texts, texts, st.integers(1, 200))
def test_derivation_and_mac(key, salt, info, size):
    native = native_extension()
    assert native.derive(key, salt, info, size) == portable.derive(key, salt, info, size)
    assert native.mac(key, info) == portable.mac(key, info)


@pytest.mark.parametrize("size", [0, 1, 16, 4097, 1 << 20])
def test_records_open_only_as_what_they_are(size):
    native, plaintext = native_extension(), noise(size)
    right = [noise(32), noise(32, 1), b"info", None, b"bound to"]
    right[3] = native.seal_record(*right[:3], plaintext, right[4])
    assert right[3] == portable.seal_record(*right[:3], plaintext, right[4])
    for side in (native, portable):
        assert side.open_record(*right) == plaintext
        for at in range(len(right)):
            for wrong in (right[at] + b"?", right[at][:3]):
                assert side.open_record(*right[:at], wrong, *right[at + 1 :]) is None
