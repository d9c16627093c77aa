"""`Writer` and `Reader`, as a caller uses them."""

import io
import shutil
import zipfile
import zlib
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import offload
from offload.format import BlobKeys
from offload.scheduler.core import shared_scheduler
from offload.sealing import Sealer
from offload.suites import SUITES
from tests import independent_reader
from tests.library.blobs import KEY, Pipe, seal, unseal
from tests.support import EPOCH, F, noise

CONTENT = noise(EPOCH + 2 * F + 123)
near_a_seam = st.builds(
    lambda frame, step: max(frame * F + step, 0), st.integers(0, 70), st.integers(-2, 2)
)


@pytest.fixture(scope="module")
def blob():
    return seal(CONTENT)


@pytest.mark.parametrize("cipher", offload.CIPHERS)
@pytest.mark.parametrize("size", [0, 1, F - 1, F, F + 1, 3 * F, EPOCH, EPOCH + 1])
def test_round_trip(cipher, size):
    blob = seal(noise(size), cipher)
    assert unseal(blob) == noise(size)
    assert offload.Reader(Pipe(blob), KEY).read() == noise(size)


@pytest.mark.parametrize("cipher", offload.CIPHERS)
def test_the_specification_opens_what_each_device_seals(scheduler, cipher):
    content = noise(F + 21)
    assert independent_reader.read_blob(KEY, seal(content, cipher, scheduler)) == content


def test_overhead_is_a_header_and_32_bytes_a_frame():
    assert [len(seal(bytes(n))) - n for n in (0, F, F + 1)] == [112, 112, 144]


def test_no_two_blobs_or_epochs_share_a_key():
    first, second = (BlobKeys.create(KEY, SUITES["3des"]) for _ in range(2))
    material = [keys.for_frame(frame) for keys in (first, second) for frame in (0, 64)]
    assert len({each[at : at + 32] for each in material for at in (0, 32, 64)}) == 12
    assert first.for_frame(63) == first.for_frame(0)


@settings(max_examples=40)
@given(st.lists(near_a_seam, max_size=8))
def test_writes_may_be_cut_anywhere(cuts):
    sink = io.BytesIO()
    sealer = Sealer(KEY, SUITES["aes-256-gcm"], sink.write, shared_scheduler(), checksum=True)
    start = 0
    for cut in sorted(cuts):
        buffer = bytearray(CONTENT[start:cut])
        sealer.write([buffer], lent=True)
        buffer[:] = bytes(len(buffer))  # The sealer must not be holding on to it.
        start = cut
    sealer.write([], last=True)
    assert unseal(sink.getvalue()) == CONTENT[:start]
    assert sealer.crc == zlib.crc32(CONTENT[:start])


@settings(max_examples=60)
@given(st.lists(st.tuples(near_a_seam, near_a_seam | st.just(-1)), min_size=1, max_size=5))
def test_seeks_and_reads_like_a_plain_file(blob, steps):
    reader, model = offload.Reader(io.BytesIO(blob), KEY), io.BytesIO(CONTENT)
    for position, size in steps:
        assert reader.seek(position) == model.seek(position)
        for _ in range(2):
            assert reader.read(size) == model.read(size)
            assert reader.tell() == model.tell()


def test_seeks_from_the_end_and_from_here(blob):
    reader = offload.Reader(io.BytesIO(blob), KEY)
    assert reader.seek(-5, io.SEEK_END) == len(CONTENT) - 5
    reader.seek(-F, io.SEEK_CUR)
    buffer = bytearray(2 * F)
    assert reader.readinto(buffer) == F + 5
    assert buffer[: F + 5] == CONTENT[-F - 5 :]
    with pytest.raises(ValueError, match="negative"):
        reader.seek(-1)


def test_a_seek_reads_only_the_frames_needed(blob):
    class Counting(io.BytesIO):
        total = 0

        def read(self, size):
            self.total += size
            return super().read(size)

    file = Counting(blob)
    reader = offload.Reader(file, KEY)
    reader.seek(EPOCH - 1)
    assert reader.read(2) == CONTENT[EPOCH - 1 : EPOCH + 1]
    assert file.total < 3.1 * F


def test_serves_the_standard_library(tmp_path):
    with (
        (tmp_path / "a.blob").open("wb") as file,
        offload.Writer(file, KEY) as writer,
        zipfile.ZipFile(writer, "w") as archive,
    ):
        archive.writestr("lines.txt", "one\ntwo\n")
    with (tmp_path / "a.blob").open("rb") as file:
        assert zipfile.ZipFile(offload.Reader(file, KEY)).read("lines.txt") == b"one\ntwo\n"
    text = io.TextIOWrapper(offload.Reader(io.BytesIO(seal("é\nb".encode())), KEY), "utf-8")
    assert list(text) == ["é\n", "b"]
    assert list(offload.Reader(io.BytesIO(seal(b"a\nb\n")), KEY)) == [b"a\n", b"b\n"]


def test_reads_a_pipe_a_byte_at_a_time():
    copy = io.BytesIO()
    shutil.copyfileobj(offload.Reader(Pipe(seal(noise(F + 1)), step=1), KEY), copy, 1000)
    assert copy.getvalue() == noise(F + 1)


def test_a_writer_left_by_an_error_makes_no_whole_blob():
    file = io.BytesIO()
    with pytest.raises(ZeroDivisionError), offload.Writer(file, KEY) as writer:
        writer.write(CONTENT) / 0
    with pytest.raises(offload.DamagedFrameError, match="missing"):
        unseal(file.getvalue())


def test_a_failed_writer_stays_failed():
    class FailsOnce(io.BytesIO):
        failed = False

        def write(self, data):
            if self.tell() and not self.failed:
                self.failed = True
                raise OSError("disk")
            return super().write(data)

    writer = offload.Writer(FailsOnce(), KEY)
    with pytest.raises(OSError, match="disk"):
        writer.write(CONTENT)
    for again in (lambda: writer.write(b"x"), writer.close):
        with pytest.raises(ValueError, match="failed"):
            again()


def test_a_callers_mistakes_are_named():
    with pytest.raises(offload.UnknownCipherError, match="aes-256-gcm"):
        seal(b"", "rot13")
    with pytest.raises(ValueError, match="32 bytes"):
        seal(b"", key=b"password")
    with pytest.raises(offload.DeviceUnavailableError, match="fpga"):
        offload.Writer(io.BytesIO(), KEY, device="fpga")


def test_a_read_that_fails_skips_nothing(blob):
    class FailsOnce(io.BytesIO):
        failed = False

        def read(self, size):
            if self.tell() > 2 << 20 and not self.failed:
                self.failed = True
                raise OSError("disk")
            return super().read(size)

    reader = offload.Reader(FailsOnce(blob), KEY)
    with pytest.raises(OSError, match="disk"):
        reader.read()
    assert reader.read() == CONTENT


def test_a_sink_need_not_count_what_it_takes():
    parts = []
    with offload.Writer(SimpleNamespace(write=parts.append), KEY) as writer:
        writer.write(CONTENT)
    assert unseal(b"".join(parts)) == CONTENT
