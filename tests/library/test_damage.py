"""No damaged blob opens, and no wrong byte leaves one."""

import contextlib
import io
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import offload
from offload.format import HEADER_SIZE, LENGTH_HEADER, STORED_FRAME_SIZE
from tests import independent_reader
from tests.library.blobs import KEY, Pipe, seal, unseal
from tests.support import EPOCH, F, noise

CONTENT = noise(3 * F + 100)


@cache
def genuine(cipher, copy=0):
    return seal(CONTENT, cipher)


def split(blob):
    starts = range(HEADER_SIZE, len(blob), STORED_FRAME_SIZE)
    return blob[:HEADER_SIZE], [blob[at : at + STORED_FRAME_SIZE] for at in starts]


def flip(frame, at):
    return frame[:at] + bytes([frame[at] ^ 1]) + frame[at:][1:]


def relabel(frame, length, flags, number):
    return LENGTH_HEADER.pack(length, flags, number) + frame[LENGTH_HEADER.size :]


# Each takes the four frames, and those of another blob of the same content under the same key.
DAMAGE = {
    "ciphertext changed": (lambda f, _: [f[0], flip(f[1], 500), f[2], f[3]], 1),
    "tag changed": (lambda f, _: [f[0], f[1], flip(f[2], -1), f[3]], 2),
    "last byte of the last ciphertext changed": (lambda f, _: [*f[:3], flip(f[3], -17)], 3),
    "frames swapped": (lambda f, _: [f[0], f[2], f[1], f[3]], 1),
    "frames swapped and renumbered": (
        lambda f, _: [f[0], relabel(f[2], F, 0, 1), relabel(f[1], F, 0, 2), f[3]],
        1,
    ),
    "frame repeated": (lambda f, _: [f[0], f[1], f[1], f[2], f[3]], 2),
    "first frame dropped": (lambda f, _: f[1:], 0),
    "middle frame dropped": (lambda f, _: [f[0], f[1], f[3]], 2),
    "last frame dropped": (lambda f, _: f[:3], 3),
    "last frame dropped, the one before marked last": (
        lambda f, _: [f[0], f[1], relabel(f[2], F, 1, 2)],
        2,
    ),
    "all frames dropped": (lambda f, _: [], 0),
    "cut in a length header": (lambda f, _: [f[0], f[1][:7]], 1),
    "cut in a ciphertext": (lambda f, _: [f[0], f[1], f[2][:999]], 2),
    "cut in the last tag": (lambda f, _: [*f[:3], f[3][:-1]], 3),
    "byte appended": (lambda f, _: [*f, b"\0"], 3),
    "last frame appended": (lambda f, _: [*f, f[3]], 3),
    "frame of another blob": (lambda f, other: [f[0], other[1], f[2], f[3]], 1),
    "length of 4 GiB": (lambda f, _: [f[0], relabel(f[1], 2**32 - 1, 0, 1), f[2], f[3]], 1),
    "last length one less": (lambda f, _: [*f[:3], relabel(f[3], 99, 1, 3)], 3),
    "last flag cleared": (lambda f, _: [*f[:3], relabel(f[3], 100, 0, 3)], 3),
    "unknown flag": (lambda f, _: [relabel(f[0], F, 2, 0), *f[1:]], 0),
}


@pytest.mark.parametrize("cipher", offload.CIPHERS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_and_its_frame_named(scheduler, cipher, damage):
    change, frame = DAMAGE[damage]
    header, frames = split(genuine(cipher))
    blob = header + b"".join(change(frames, split(genuine(cipher, copy=1))[1]))
    for file in (io.BytesIO(blob), Pipe(blob)):
        with pytest.raises(offload.DamagedFrameError, match=f"^frame {frame} ") as caught:
            offload.Reader(file, KEY, scheduler=scheduler).read()
        assert caught.value.frame == frame


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_specification_refuses_it_too(damage):
    header, frames = split(genuine("aes-128-cbc"))
    changed = DAMAGE[damage][0](frames, split(genuine("aes-128-cbc", copy=1))[1])
    with pytest.raises(independent_reader.Refused):
        independent_reader.read_blob(KEY, header + b"".join(changed))


@pytest.mark.parametrize("cipher", offload.CIPHERS)
def test_every_bit_and_every_byte_of_a_blob_counts(cipher):
    blob = seal(b"some content", cipher)
    for bit in range(8 * len(blob)):
        changed = bytearray(blob)
        changed[bit // 8] ^= 1 << bit % 8
        with pytest.raises(offload.BlobError):
            unseal(changed)
    for size in range(len(blob)):
        with pytest.raises(offload.BlobError):
            unseal(blob[:size])


def test_a_wrong_key_is_told_from_damage():
    with pytest.raises(offload.WrongKeyError):
        unseal(genuine("aes-256-gcm"), key=bytes(32))
    with pytest.raises(offload.BlobError, match="not a Strongroom blob"):
        unseal(b"plain text")


@pytest.mark.parametrize("size", [F, EPOCH])
def test_bytes_after_a_full_last_frame_are_refused(size):
    blob = seal(noise(size)) + b"\0"
    for file in (io.BytesIO(blob), Pipe(blob)):
        with pytest.raises(offload.DamagedFrameError, match="more bytes follow"):
            offload.Reader(file, KEY).read()


def test_a_cut_blob_has_no_end_to_seek_to():
    header, frames = split(genuine("aes-256-gcm"))
    reader = offload.Reader(io.BytesIO(header + frames[0] + frames[1]), KEY)
    for seek in ((0, io.SEEK_END), (10 * F,)):
        with pytest.raises(offload.DamagedFrameError, match="frame 2 is missing"):
            reader.seek(*seek)
    assert reader.read(10) == CONTENT[:10]


def test_a_pipe_stays_failed():
    header, frames = split(genuine("aes-256-gcm"))
    reader = offload.Reader(Pipe(b"".join([header, flip(frames[0], 99), *frames[1:]])), KEY)
    for _ in range(3):
        with pytest.raises(offload.BlobError):
            reader.read(1)


place = st.builds(
    lambda frame, step: max(HEADER_SIZE + frame * STORED_FRAME_SIZE + step, 0),
    st.integers(0, 3),
    st.integers(-80, 160),
)
edits = st.lists(
    st.tuples(
        place,
        st.sampled_from([0, 1, 4, 16, STORED_FRAME_SIZE, 4 * F]),
        st.binary(max_size=16) | st.tuples(place, st.sampled_from([16, STORED_FRAME_SIZE])),
    ),
    min_size=1,
    max_size=3,
)


@settings(max_examples=1500)
@given(st.sampled_from(offload.CIPHERS), edits, st.none() | st.integers(0, 5 * F))
def test_fuzzed_blobs_give_right_bytes_or_an_error(cipher, edits, position):
    """Splices in noise and parts of the blob itself, and reads as a pipe or from any position."""
    original = genuine(cipher)
    blob = bytearray(original)
    for at, removed, put in edits:
        blob[at : at + removed] = put if isinstance(put, bytes) else original[put[0] :][: put[1]]
    read, ended = b"", False
    with contextlib.suppress(offload.BlobError):
        reader = offload.Reader(Pipe(blob) if position is None else io.BytesIO(blob), KEY)
        if position:
            reader.seek(position)
        while part := reader.read1(40_000):
            read += part
        ended = True
    assert CONTENT[position:].startswith(read)
    if ended:
        assert read == CONTENT[position:]
    if not position:
        assert ended == (blob == original)
