"""The device contract, on every device."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import pairwise

import pytest

from offload import DamagedFrameError
from offload.devices.contract import Batch
from offload.devices.reference import ReferenceDevice
from offload.format import STORED_FRAME_SIZE, stored_size
from offload.scheduler.selftest import check_known_answers
from offload.suites import SUITES
from tests.support import EPOCH, F, noise

KEYS = noise(96)

# Blocks, bitslice widths (512 B to 2 KiB), SEAL's sub-blocks, indexes and lane groups, and frames.
SEAMS = (8, 16, 64, 128, 512, 1024, 2048, 4096, 8192, 16384, 32768, F, 2 * F)
EDGE_SIZES = [0, 1, 3 * F, *(seam + step for seam in SEAMS for step in (-1, 0, 1))]


@pytest.fixture(params=SUITES)
def suite(request):
    return SUITES[request.param]


def to_seal(suite, size, first=0, last=True):
    return Batch("seal", suite, KEYS, first, size, last, [noise(size)], checksum=True)


def to_open(batch, stored):
    return replace(batch, direction="open", pieces=[stored])


@cache
def expected(suite, size, first=0, last=True):
    return ReferenceDevice().run(to_seal(suite, size, first, last)).data


def check_both_ways(device, suite, size, first=0, last=True):
    batch, stored = to_seal(suite, size, first, last), expected(suite, size, first, last)
    crc = zlib.crc32(noise(size))
    assert len(stored) == stored_size(suite, size)
    sealed, opened = device.run(batch), device.run(to_open(batch, stored))
    assert (sealed.data == stored, sealed.crc) == (True, crc), f"sealing {size} at {first}"
    assert (opened.data == noise(size), opened.crc) == (True, crc), f"opening {size} at {first}"


def test_known_answers(device):
    check_known_answers(device)


def test_equals_the_reference_at_every_edge_size(device, suite):
    for size in EDGE_SIZES:
        check_both_ways(device, suite, size)


@pytest.mark.parametrize("first", [1, 62, 64, 2**32 - 2, 2**32, 2**63 + 61])
def test_equals_the_reference_at_any_frame_number(device, suite, first):
    check_both_ways(device, suite, F + 77, first)
    check_both_ways(device, suite, 2 * F, first, last=False)


def test_equals_the_reference_over_a_whole_epoch(device, suite):
    check_both_ways(device, suite, EPOCH, first=64, last=False)


def test_takes_plaintext_cut_anywhere_and_leaves_it_unchanged(device, suite):
    size = 2 * F + 5
    cuts = [0, 0, 1, 17, F - 1, F + 3, F + 3, 2 * F, size]
    pieces = [bytearray(noise(size)[a:b]) for a, b in pairwise(cuts)]
    batch = replace(to_seal(suite, size), pieces=[memoryview(piece) for piece in pieces])
    assert device.run(batch).data == expected(suite, size)
    assert b"".join(pieces) == noise(size)

    stored = bytearray(expected(suite, size))
    assert device.run(to_open(batch, stored)).data == noise(size)
    assert stored == expected(suite, size)


def test_an_output_outlives_later_calls(device, suite):
    first = device.run(to_seal(suite, F))
    for _ in range(4):
        device.run(to_seal(suite, F, first=9))
    assert first.data == expected(suite, F)


@pytest.mark.parametrize(
    "offset",
    [3, 7, 15, 16, 9999, F + 15, F + 16, F + 31],
    ids=["length", "flag", "number", "start", "middle", "end", "tag's start", "tag's end"],
)
def test_names_the_lowest_damaged_frame(device, suite, offset):
    batch = to_seal(suite, 3 * F, first=10)
    stored = bytearray(expected(suite, 3 * F, 10))
    stored[STORED_FRAME_SIZE + offset] ^= 1
    stored[-1] ^= 1
    with pytest.raises(DamagedFrameError) as caught:
        device.run(to_open(batch, stored))
    assert caught.value.frame == 11


def test_opens_frames_only_as_what_they_are(device, suite):
    genuine = to_open(to_seal(suite, F, first=5), expected(suite, F, 5))
    for wrong in ({"first": 6}, {"last": False}, {"keys": noise(96, seed=1)}):
        with pytest.raises(DamagedFrameError):
            device.run(replace(genuine, **wrong))


def test_serves_several_threads_at_once(device):
    jobs = [(suite, size) for suite in SUITES.values() for size in (1, 3 * F, 9 * F)]
    with ThreadPoolExecutor(device.concurrency) as pool:
        list(pool.map(lambda job: check_both_ways(device, *job), jobs))


@pytest.mark.parametrize("counter", [0, 1, 255, 2**32 - 100, 2**64 - 300])
@pytest.mark.parametrize("key_size", [8, 24])
def test_bare_des_counts_from_anywhere(device, counter, key_size):
    arguments = (SUITES["3des"], noise(key_size), counter.to_bytes(8), noise(5003))
    assert device.bare(*arguments) == ReferenceDevice().bare(*arguments)
