"""JPEG, PNG, WebP, GIF, TIFF, AVIF and HEIC. The content tells which, since names often lie."""

import pillow_heif
import pyvips

from app.thumbnails.decoder import vips
from app.thumbnails.decoder.remote_file import RemoteFile

_READ_AT_ONCE = 32 << 20
"""A larger file is streamed, which is slower."""
_HEAD = 64


def render(file: RemoteFile, size: int) -> bytes:
    whole = file.length <= _READ_AT_ONCE
    data = file.read_range(0, file.length if whole else _HEAD)
    if pillow_heif.get_file_mimetype(bytes(data[:_HEAD])).startswith("image/hei"):
        return _render_heic(data if whole else file.read_range(0, file.length), size)
    if whole:
        return vips.encode(vips.load(pyvips.Source.new_from_memory(data), size))
    file.seek(0)
    stream, source = file.buffered(), pyvips.SourceCustom()
    source.on_read(stream.read)
    source.on_seek(stream.seek)
    return vips.encode(vips.load(source, size))


def _render_heic(data: bytearray, size: int) -> bytes:
    """The wheel of libvips has no HEVC decoder. libheif turns the picture upright by itself."""
    file = pillow_heif.open_heif(bytes(data))
    whole = file[file.primary_index]
    vips.check_pixels(*whole.size)
    embedded = [at for at, side in enumerate(whole.info["thumbnails"]) if side >= size]
    chosen = whole.get_thumbnail(embedded[0]) if embedded else whole
    width, height = chosen.size
    image = vips.from_rows(chosen.data, width, height, len(chosen.mode), chosen.stride)
    if profile := chosen.info.get("icc_profile") or whole.info.get("icc_profile"):
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    return vips.encode(vips.shrink(image, size))
