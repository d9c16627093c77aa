"""The device contract, on every device."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import pytest

from offload import DamagedFrameError
from offload.devices.reference import ReferenceDevice
from offload.format import STORED_FRAME_SIZE, stored_size
from offload.scheduler.selftest import check_known_answers
from offload.suites import SUITES
from tests.batches import expected, to_open, to_seal
from tests.support import EPOCH, F, noise

# Blocks, bitslice widths (512 B to 2 KiB), SEAL's sub-blocks, indexes and lane groups, and frames.
SEAMS = (8, 16, 64, 128, 512, 1024, 2048, 4096, 8192, 16384, 32768, F, 2 * F)
EDGE_SIZES = [0, 1, 3 * F, *(seam + step for seam in SEAMS for step in (-1, 0, 1))]


def check_both_ways(device, suite, size, first=0, last=True):
    batch, stored = to_seal(suite, size, first, last), expected(suite, size, first, last)
    crc = zlib.crc32(noise(size))
    assert len(stored) == stored_size(suite, size)
    sealed, opened = device.run(batch), device.run(to_open(batch, stored))
    assert (sealed.data == stored, sealed.crc) == (True, crc), f"sealing {size} at {first}"
    assert (opened.data == noise(size), opened.crc) == (True, crc), f"opening {size} at {first}"


def test_known_answers(device):
    check_known_answers(device)


def test_equals_the_reference_at_the_short_edge_sizes(device, suite):
    for size in EDGE_SIZES:
        if size <= 129:
            check_both_ways(device, suite, size)


@pytest.mark.bulky
def test_equals_the_reference_at_the_long_edge_sizes(device, suite):
    for size in EDGE_SIZES:
        if size > 129:
            check_both_ways(device, suite, size)


def test_equals_the_reference_on_a_full_frame(device, suite):
    assert device.run(to_seal(suite, F, 63, False)).data == expected(suite, F, 63, False)


def test_equals_the_reference_on_short_frames_at_the_edges_of_epochs(device, suite):
    for first in (63, 64, 2**32 - 1, 2**32, 2**63 + 63):
        check_both_ways(device, suite, 77, first)


@pytest.mark.bulky
@pytest.mark.parametrize("first", [1, 62, 64, 2**32 - 2, 2**32, 2**63 + 61])
def test_equals_the_reference_at_any_frame_number(device, suite, first):
    check_both_ways(device, suite, F + 77, first)
    check_both_ways(device, suite, 2 * F, first, last=False)


@pytest.mark.bulky
def test_equals_the_reference_over_a_whole_epoch(device, suite):
    check_both_ways(device, suite, EPOCH, first=64, last=False)


@pytest.mark.bulky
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


@pytest.mark.bulky
def test_an_output_outlives_later_calls(device, suite):
    first = device.run(to_seal(suite, F))
    for _ in range(4):
        device.run(to_seal(suite, F, first=9))
    assert first.data == expected(suite, F)


def test_notices_damage_to_any_part_of_a_short_frame(device, suite):
    batch, genuine = to_seal(suite, 40, first=10), expected(suite, 40, 10)
    copies = [bytearray(genuine) for _ in range(8)]
    for stored, offset in zip(copies, [3, 7, 15, 16, -17, -16, -1], strict=False):
        stored[offset] ^= 1
    *refused, opened = device.run_many([to_open(batch, stored) for stored in copies])
    assert ([error.frame for error in refused], opened.data) == ([10] * 7, noise(40))


@pytest.mark.bulky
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


@pytest.mark.bulky
def test_opens_frames_only_as_what_they_are(device, suite):
    genuine = to_open(to_seal(suite, F, first=5), expected(suite, F, 5))
    for wrong in ({"first": 6}, {"last": False}, {"keys": noise(96, seed=1)}):
        with pytest.raises(DamagedFrameError):
            device.run(replace(genuine, **wrong))


@pytest.mark.bulky
def test_merges_batches_of_many_keys_and_damage_fails_only_its_own(device, suite):
    shapes = [(0, 0, True), (2 * F, 62, False), (1, 7, True), (F + 17, 64, True), (F, 3, True)]
    batches = [
        replace(to_seal(suite, *shape), keys=noise(96, seed)) for seed, shape in enumerate(shapes)
    ]
    sealed = [ReferenceDevice().run(batch) for batch in batches]
    assert device.run_many(batches) == sealed

    stored = [bytearray(output.data) for output in sealed]
    stored[3][-1] ^= 1
    opened = device.run_many([to_open(*pair) for pair in zip(batches, stored, strict=True)])
    assert opened.pop(3).frame == 65
    del shapes[3]
    assert opened == [(noise(size), zlib.crc32(noise(size))) for size, _, _ in shapes]


@pytest.mark.bulky
def test_serves_several_threads_at_once(device):
    jobs = [(SUITES[name], size) for name in device.suites for size in (1, 3 * F, 9 * F)]
    with ThreadPoolExecutor(device.concurrency) as pool:
        list(pool.map(lambda job: check_both_ways(device, *job), jobs))


@pytest.mark.bulky
@pytest.mark.parametrize("counter", [0, 1, 255, 2**32 - 100, 2**64 - 300])
@pytest.mark.parametrize("key_size", [8, 24])
def test_bare_des_counts_from_anywhere(device, counter, key_size):
    arguments = (SUITES["3des"], noise(key_size), counter.to_bytes(8), noise(5003))
    assert device.bare(*arguments) == ReferenceDevice().bare(*arguments)


@pytest.mark.bulky
@pytest.mark.parametrize(("size", "aad_size"), [(0, 0), (2033, 0), (1, 2049), (2 * F + 1, 33)])
def test_bare_equals_the_reference_past_the_published_sizes(device, suite, size, aad_size):
    aad = noise(aad_size) if suite.nonce_size == 12 else b""
    data = noise(size - size % suite.padded_to)
    arguments = (suite, noise(suite.key_size), noise(suite.nonce_size), data, aad)
    assert device.bare(*arguments) == ReferenceDevice().bare(*arguments)
