"""The preview that a camera embeds in a RAW file. The sensor's data is never developed."""

import contextlib
import io

import pyvips
import rawpy

from app.thumbnails import protocol
from app.thumbnails.decoder import vips
from app.thumbnails.decoder.remote_file import RemoteFile

_HEADS = (4 << 20, 16 << 20)
"""LibRaw reads only from memory. Most cameras put the preview first, so a head is tried first."""
_LARGE_ENOUGH = 1024
"""A smaller preview in a head may be only the lesser of two."""
_TURNS = {3: "d180", 5: "d270", 6: "d90"}
"""Clockwise, by LibRaw's `flip`."""


def render(file: RemoteFile, size: int) -> bytes:
    data = bytearray()
    for length in (length for length in _HEADS if length < file.length):
        data += file.read_range(len(data), length)
        with contextlib.suppress(rawpy.LibRawError, OSError, pyvips.Error):
            image = _preview(data, size)
            if max(image.width, image.height) >= min(size, _LARGE_ENOUGH):
                return vips.encode(image)
    data += file.read_range(len(data), protocol.MOST_READ["raw"])
    return vips.encode(_preview(data, size))


def _preview(data: bytearray, size: int) -> pyvips.Image:
    with rawpy.imread(io.BytesIO(data)) as raw:
        preview, flip = raw.extract_thumb().data, raw.sizes.flip
    if isinstance(preview, bytes):
        source = pyvips.Source.new_from_memory(preview)
        image = vips.load(source, size, no_rotate=True, fail_on="warning")
    else:
        height, width, bands = preview.shape
        pixels = vips.from_rows(preview.tobytes(), width, height, bands, width * bands)
        image = vips.shrink(pixels, size)
    return image.copy_memory().rot(_TURNS.get(flip, "d0"))
