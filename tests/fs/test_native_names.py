"""The native code that opens and sorts names gives what Python gives."""

import itertools
import os
import random

import numpy as np
import pytest

from app.vault import envelope
from app.vault.envelope import Envelopes, Packed
from tests.support import native_extension

pytestmark = pytest.mark.once


def test_native_code_opens_just_what_python_opens():
    native_extension()
    assert envelope._open_natively is not None
    chance, store_id = random.Random(1), os.urandom(16)
    keys = {generation: os.urandom(32) for generation in (1, 2, 2**32 - 1)}
    cases = []
    for size in range(1, 300):
        text, record_id = "".join(chance.choices("aZ é€😀", k=size)), os.urandom(16)
        generation = chance.choice(list(keys))
        padded = text.encode() + bytes(chance.randrange(32))
        sealed = Envelopes(store_id, {generation: keys[generation]}).seal("name", record_id, padded)
        cases.append((record_id, sealed, text))

    record_id, good, _ = cases[0]
    damaged = [good[:at] + bytes([good[at] ^ 3]) + good[at + 1 :] for at in range(len(good))]
    damaged += [good[:size] for size in range(len(good))]
    damaged += [
        good + b"\0",
        cases[1][1],
        Envelopes(store_id, keys).seal("path", record_id, b"a"),
        Envelopes(os.urandom(16), keys).seal("name", record_id, b"a"),
    ]
    cases += [(record_id, sealed, "") for sealed in damaged]
    chance.shuffle(cases)

    ids, sealed, texts = zip(*cases, strict=True)
    spans = np.array(list(itertools.pairwise([0, *itertools.accumulate(map(len, sealed))])))
    packed, envelopes = Packed(b"".join(ids), b"".join(sealed), spans), Envelopes(store_id, keys)
    assert envelopes.open_texts("name", packed) == list(texts)
    assert envelopes.open_texts_singly("name", packed) == list(texts)


def test_native_code_sorts_as_python_does():
    chance = random.Random(2)
    rows = [
        ["".join(chance.choices("a\1é\uffff😀", k=chance.randrange(3))) for _ in range(3)]
        for _ in range(2000)
    ]
    columns = ["\0".join([*column, ""]).encode() for column in zip(*rows, strict=True)]
    order = np.frombuffer(native_extension().sort_texts(columns), np.int64)
    assert order.tolist() == sorted(range(len(rows)), key=rows.__getitem__)


def test_native_code_refuses_arguments_that_disagree():
    native = native_extension()
    for ids, span in [(16, [0, 5]), (16, [3, 2]), (16, [-1, 2]), (32, [0, 4]), (17, [0, 4])]:
        with pytest.raises(ValueError, match="span"):
            native.open_texts([], b"", b"", bytes(ids), b"data", np.array(span).tobytes())
    for columns in ([], [b"a\0", b"a\0b\0"]):
        with pytest.raises(ValueError, match="column"):
            native.sort_texts(columns)
