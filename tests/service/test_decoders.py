"""The decoders, through their real processes and with no server."""

import io
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import av
import pytest
from PIL import Image, ImageCms

from app.thumbnails import decoders, kinds, protocol
from app.thumbnails.decoders import DecoderLostError, Decoders, Job, UnreadableError
from app.thumbnails.protocol import MESSAGE, Message
from tests import pictures
from tests.pictures import is_upright, opened
from tests.support import eventually, noise

pytestmark = pytest.mark.once

MIB = 1 << 20
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture(scope="module")
def running():
    made = Decoders()
    yield made
    made.close()


@pytest.fixture
def render(running):
    def render(name, data, size=256, meanwhile=lambda: None):
        def read(start, stop):
            meanwhile()
            render.bytes_read += stop - start
            return [data[start:stop]]

        render.bytes_read = 0
        return running.decode(Job(kinds.decoder_for(name), len(data), size), read)

    return render


def video_with_sound(frames):
    """Each frame takes about 0.4 MB."""
    with av.open(out := io.BytesIO(), "w", "mov") as file:
        picture, sound = file.add_stream("rawvideo", 25), file.add_stream("aac", 8000)
        picture.width, picture.height, picture.pix_fmt = 480, 270, "rgb24"
        frame = av.VideoFrame.from_image(pictures.scene(size=(480, 270)))
        for frame.pts in range(frames):
            file.mux(picture.encode(frame))
        silence = av.AudioFrame("fltp", "stereo", 1024)
        silence.sample_rate = 8000
        for plane in silence.planes:
            plane.update(bytes(plane.buffer_size))
        file.mux([*sound.encode(silence), *sound.encode()])
    return out.getvalue()


def tiff_with_band(meaning, orientation=1, **options):
    """Its fourth band is empty. 0 means a saved selection, and 2 transparency."""
    image = pictures.scene(orientation)
    image.putalpha(0)
    tiff = pictures.encoded(image, "TIFF", tiffinfo={pictures.ORIENTATION: orientation}, **options)
    entry = "<HHQH" if options else "<HHIH"
    return tiff.replace(struct.pack(entry, 338, 3, 1, 2), struct.pack(entry, 338, 3, 1, meaning))


def heic_with_a_bad_thumbnail():
    """The thumbnail claims another size than it has, as in some cameras' files."""
    heic = pictures.photo("HEIF", thumbnails=[320])
    at = heic.index(b"ispe" + struct.pack(">II", 0, 320)) + 8
    return heic[:at] + struct.pack(">II", 400, 300) + heic[at + 8 :]


KINDS = {
    **{f"{way}.JPG": lambda way=way: pictures.photo("JPEG", way) for way in range(1, 9)},
    "progressive.jpg": lambda: pictures.photo(progressive=True, icc_profile=SRGB),
    "a.png": lambda: pictures.photo("PNG", 5),
    "a.webp": lambda: pictures.photo("WEBP", 8),
    "a.gif": lambda: pictures.photo("GIF"),
    "a.tiff": lambda: pictures.photo("TIFF", 6),
    "streamed.tif": lambda: pictures.photo("TIFF", 6, (4200, 2800)),
    "selection.tif": lambda: tiff_with_band(0, 6),
    "big-selection.tif": lambda: tiff_with_band(0, big_tiff=True),
    "a.avif": lambda: pictures.photo("AVIF", 6, speed=10),
    "a.heic": lambda: pictures.photo("HEIF", 6, icc_profile=SRGB),
    "with-thumbnail.heic": lambda: pictures.photo("HEIF", 6, thumbnails=[320]),
    "bad-thumbnail.hif": heic_with_a_bad_thumbnail,
    "a HEIC by another name.jpg": lambda: pictures.photo("HEIF"),
    **{f"{way}.dng": lambda way=way: pictures.dng(way) for way in (1, 3, 6, 8)},
    "preview-last.dng": lambda: pictures.dng(side=1600, preview_first=False),
    "a.pdf": pictures.pdf,
    "a.mp4": pictures.video,
    "turned.mov": lambda: pictures.video("mov", turned=True),
    "a.webm": lambda: pictures.video("webm", "libvpx"),
    "a.mts": lambda: pictures.video("mpegts"),
}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_comes_upright_and_without_metadata(render, name):
    thumbnail = render(name, KINDS[name]())
    image = opened(thumbnail)
    assert (image.format, image.width) == ("JPEG", 256)
    assert is_upright(thumbnail)
    assert not {"exif", "xmp", "icc_profile", "comment"} & set(image.info)
    assert b"secret" not in thumbnail


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "shown"),
    [
        ("RGBA", (200, 0, 0, 100), "WEBP", (200, 0, 0, 100)),
        ("RGBA", (200, 0, 0, 255), "JPEG", (200, 0, 0)),
        ("LA", (200, 100), "WEBP", (200, 200, 200, 100)),
        ("I;16", 0x8000, "JPEG", (128, 128, 128)),
    ],
)
def test_a_small_picture_keeps_its_size_and_colours(render, mode, colour, kind, shown):
    image = opened(render("a.png", pictures.encoded(Image.new(mode, (50, 30), colour), "PNG")))
    assert (image.format, image.size) == (kind, (50, 30))
    assert image.getpixel((9, 9)) == pytest.approx(shown, abs=4)


def test_a_transparent_tiff_stays_so(render):
    assert opened(render("a.tif", tiff_with_band(2))).getpixel((9, 9))[3] == 0


def test_a_grey_heic_of_ten_bits_keeps_its_grey(render):
    heic = pictures.encoded(Image.new("I;16", (50, 30), 0x4000), "HEIF")
    assert opened(render("a.heic", heic)).getpixel((9, 9)) == pytest.approx((64, 64, 64), abs=4)


def test_a_pdf_shows_text_in_a_font_that_it_lacks(render):
    text = b"BT /F 150 Tf 10 40 Td (MM) Tj ET"
    document = (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R/Resources"
        b"<</Font<</F<</Type/Font/Subtype/TrueType/BaseFont/Verdana>>>>>>>>endobj\n"
        b"4 0 obj<</Length %d>>stream\n%s\nendstream endobj\ntrailer<</Root 1 0 R>>"
    ) % (len(text), text)
    darkest, lightest = opened(render("a.pdf", document)).convert("L").getextrema()
    assert (darkest, lightest) == pytest.approx((0, 255), abs=10)


def test_the_layers_of_a_tiff_are_not_read(render):
    layered = pictures.encoded(pictures.scene(), "TIFF", tiffinfo={37724: bytes(40 * MIB)})
    assert is_upright(render("a.tif", layered))
    assert render.bytes_read < 10 * MIB


def test_a_large_video_or_raw_file_is_not_read_whole(render):
    for name, data in ("a.mov", video_with_sound(80)), ("a.dng", pictures.dng(side=4000)):
        assert is_upright(render(name, data))
        assert render.bytes_read <= 4 * MIB < len(data) / 7


def png_that_claims(width, height):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    head = b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    rows = b"IDAT" + zlib.compress(bytes((width // 8 + 1) * height), 1)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (head, rows, b"IEND")))


UNREADABLE = {
    **{f"noise.{each}": lambda: noise(9000) for each in ("jpg", "nef", "pdf", "mp4")},
    "cut.heic": lambda: pictures.photo("HEIF")[:-200],
    "svg.png": lambda: b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>',
    "playlist.mp4": lambda: b"ffconcat version 1.0\nfile other.mp4\n",
    "too many pixels.png": lambda: png_that_claims(16000, 16000),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_is_no_picture_is_refused(render, name):
    with pytest.raises(UnreadableError):
        render(name, UNREADABLE[name]())


def children(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_a_decoder_that_dies_costs_only_its_picture(running, render):
    def kill_the_decoder():
        os.kill(children(running._running[0].pid)[-1], signal.SIGKILL)

    with pytest.raises(DecoderLostError):
        render("a.jpg", pictures.photo(), meanwhile=kill_the_decoder)
    assert is_upright(render("a.jpg", pictures.photo()))
    running._running[0].kill()
    running._running[0].wait()
    assert is_upright(render("a.jpg", pictures.photo()))


@pytest.mark.long
def test_a_decoder_that_hangs_is_ended(running, render):
    def stop_the_decoder():
        os.kill(children(running._running[0].pid)[-1], signal.SIGSTOP)

    with pytest.raises(DecoderLostError):
        render("a.jpg", pictures.photo(), meanwhile=stop_the_decoder)
    eventually(lambda: not children(running._running[0].pid))


def test_a_decoder_inherits_nothing_and_has_limits(monkeypatch):
    def look():
        [decoder] = children(fresh._running[0].pid)
        seen["status"] = Path(f"/proc/{decoder}/status").read_text()
        seen["limits"] = " ".join(Path(f"/proc/{decoder}/limits").read_text().split())
        seen["environment"] = Path(f"/proc/{fresh._running[0].pid}/environ").read_text()
        return [photo]

    monkeypatch.setenv("STRONGROOM_MASTER_KEY_FILE", "/somewhere")
    fresh, photo, seen = Decoders(), pictures.photo(), {}
    try:
        fresh.decode(Job("image", len(photo), 64), lambda *_: look())
    finally:
        fresh.close()
    assert "STRONGROOM" not in seen["environment"]
    assert "Seccomp:\t2" in seen["status"]
    assert "Max cpu time 20 20" in seen["limits"]
    assert f"Max address space {1536 * MIB} {1536 * MIB}" in seen["limits"]


CONFINED = """
import json, os, socket, sys, threading
from app.thumbnails.decoder import sandbox
channel, inherited = os.dup(1), os.open(sys.argv[1], os.O_RDONLY)
sandbox.enter(channel)
outcomes = {}
for name, attempt in {
    "thread": lambda: threading.Thread(target=int).start(),
    "open": lambda: open(sys.argv[1]),
    "delete": lambda: os.unlink(sys.argv[1]),
    "inherited": lambda: os.read(inherited, 1),
    "socket": socket.socket,
    "fork": lambda: os.fork() or os._exit(0),
    "signal": lambda: os.kill(os.getpid(), 0),
    "memory": lambda: bytearray(2 << 30),
}.items():
    try:
        attempt()
        outcomes[name] = "done"
    except (OSError, MemoryError) as error:
        outcomes[name] = type(error).__name__
os.write(channel, json.dumps(outcomes).encode())
os._exit(0)
"""


def test_a_confined_process_reaches_no_file_no_network_and_no_other_process(tmp_path):
    (key := tmp_path / "key").write_text("x")
    done = subprocess.run([sys.executable, "-c", CONFINED, key], capture_output=True, check=True)
    assert json.loads(done.stdout) == {
        **dict.fromkeys(("open", "delete", "socket", "fork", "signal"), "PermissionError"),
        "thread": "done",
        "inherited": "OSError",
        "memory": "MemoryError",
    }


@pytest.mark.parametrize(
    "said",
    [
        MESSAGE.pack(Message.THUMBNAIL, 0, 6) + b"<html>",
        MESSAGE.pack(Message.THUMBNAIL, 0, protocol.LONGEST_THUMBNAIL + 1),
        MESSAGE.pack(Message.READ, 99, 2),
        MESSAGE.pack(Message.READ, 0, 0),
        MESSAGE.pack(77, 0, 1),
    ],
)
def test_the_server_believes_no_nonsense_from_a_decoder(said):
    ours, theirs = socket.socketpair()
    theirs.sendall(said)
    with ours, theirs, pytest.raises(DecoderLostError):
        decoders._serve(ours, Job("image", 100, 256), lambda *_: pytest.fail("It was read."))
