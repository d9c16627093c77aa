"""Pictures of every kind. Upright, each is wider than high, and red only in its top left."""

import io
import struct

import av
import pillow_heif
from PIL import Image

RED, BLUE = (220, 30, 30), (30, 30, 220)
WIDTH, HEIGHT = 600, 400
ORIENTATION, ARTIST = 0x112, 0x13B
_STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}

pillow_heif.register_heif_opener()


def scene(orientation=1, size=(WIDTH, HEIGHT)):
    """As a camera that is held that way stores it."""
    image = Image.new("RGB", size, BLUE)
    image.paste(RED, (0, 0, size[0] // 2, size[1] // 2))
    return image.transpose(_STORED_AS[orientation]) if orientation > 1 else image


def encoded(image, kind, **options):
    image.save(out := io.BytesIO(), kind, **options)
    return out.getvalue()


def photo(kind="JPEG", orientation=1, size=(WIDTH, HEIGHT), **options):
    exif = Image.Exif()
    exif.update({ORIENTATION: orientation, ARTIST: "a secret artist"})
    return encoded(scene(orientation, size), kind, exif=exif.tobytes(), **options)


def pdf():
    pages = [Image.new("RGB", (WIDTH, HEIGHT), "green")]
    return encoded(scene(), "PDF", save_all=True, append_images=pages)


def video(container="mp4", codec="libx264", turned=False, frames=3):
    with av.open(out := io.BytesIO(), "w", container) as file:
        image = scene(6 if turned else 1)
        stream = file.add_stream(codec, 25, width=image.width, height=image.height)
        stream.pix_fmt = "yuv420p"
        if turned:
            stream.set_display_rotation(-90)
        for _ in range(frames):
            file.mux(stream.encode(av.VideoFrame.from_image(image)))
        file.mux(stream.encode())
    return out.getvalue()


def dng(orientation=1, side=64, preview_first=True):
    """A square of blank sensor data, and a JPEG preview."""
    preview, sensor = encoded(scene(orientation), "JPEG"), bytes(2 * side * side)
    second, data = 512, 1024
    preview_at, sensor_at = (
        (data, data + len(preview)) if preview_first else (data + len(sensor), data)
    )
    width, height = scene(orientation).size
    first = {254: 1, 256: width, 257: height, 258: 8, 259: 7, 262: 6, 273: preview_at}
    first |= {274: orientation, 277: 3, 278: height, 279: len(preview), 330: second}
    first |= {271: b"Cam\0", 272: b"One\0", 50706: bytes([1, 4, 0, 0])}
    raw = {254: 0, 256: side, 257: side, 258: 16, 259: 1, 262: 32803, 273: sensor_at, 277: 1}
    raw |= {278: side, 279: len(sensor), 33422: bytes([0, 1, 1, 2])}
    head = (b"II*\0\x08\0\0\0" + _directory(first)).ljust(second, b"\0") + _directory(raw)
    return head.ljust(data, b"\0") + (preview + sensor if preview_first else sensor + preview)


def _directory(tags):
    def entry(tag, value):
        if isinstance(value, bytes):
            return struct.pack("<HHI4s", tag, 2 if tag < 300 else 1, 4, value)
        is_short = tag in (258, 259, 262, 274, 277)
        return struct.pack("<HHII", tag, 3 if is_short else 4, 1, value)

    entries = [entry(*each) for each in sorted(tags.items())]
    return b"".join([struct.pack("<H", len(entries)), *entries, bytes(4)])


def opened(data):
    return Image.open(io.BytesIO(data))


def is_upright(data):
    image = opened(data).convert("RGB")
    corners = [
        image.getpixel((image.width * x // 4, image.height * y // 4))
        for y in (1, 3)
        for x in (1, 3)
    ]
    return image.width > image.height and all(
        abs(got - wanted) < 40
        for corner, colour in zip(corners, (RED, BLUE, BLUE, BLUE), strict=True)
        for got, wanted in zip(corner, colour, strict=True)
    )
