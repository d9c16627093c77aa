"""JPEG, PNG, WebP, GIF, TIFF, AVIF and HEIC. The content tells which, since names often lie."""

import contextlib

import pillow_heif
import pyvips

from app.thumbnails.decoder import tiff, vips
from app.thumbnails.decoder.remote_file import RemoteFile

_READ_AT_ONCE = 32 << 20
"""A larger file is streamed, which is slower."""
_HEAD = 64


def render(file: RemoteFile, size: int) -> bytes:
    whole = file.length <= _READ_AT_ONCE
    data = file.read_range(0, file.length if whole else _HEAD)
    head = bytes(data[:_HEAD])
    if pillow_heif.get_file_mimetype(head).startswith("image/hei"):
        return _render_heic(data if whole else file.read_range(0, file.length), size)
    selections = tiff.prepare(file, head)
    if whole:
        source = pyvips.Source.new_from_memory(data)
    else:
        file.seek(0)
        stream, source = file.buffered(), pyvips.SourceCustom()
        source.on_read(stream.read)
        source.on_seek(stream.seek)
    return vips.encode(vips.load(source, size, unwanted_bands=selections))


def _render_heic(data: bytearray, size: int) -> bytes:
    """The wheel of libvips has no HEVC decoder. libheif turns the picture upright by itself."""
    file = pillow_heif.open_heif(bytes(data))
    whole = file[file.primary_index]
    vips.check_pixels(*whole.size)
    profile = whole.info.get("icc_profile")
    for at, side in enumerate(whole.info["thumbnails"]):
        if side >= size:
            # libheif refuses the thumbnails that some cameras embed, though it reads the picture.
            with contextlib.suppress(ValueError, RuntimeError, EOFError):
                return _encode_heic(whole.get_thumbnail(at), profile, size)
    return _encode_heic(whole, profile, size)


def _encode_heic(picture: pillow_heif.heif.BaseImage, profile: bytes | None, size: int) -> bytes:
    width, height = picture.size
    bands, _, deep = picture.mode.partition(";")  # Only grey stays deeper than 8 bits, as `I;16`.
    image = vips.from_rows(picture.data, width, height, len(bands), picture.stride, deep=bool(deep))
    if profile := picture.info.get("icc_profile") or profile:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    return vips.encode(vips.shrink(image, size))
