"""What Photoshop adds to a TIFF. Libraries read every tag whole, so these two are found by hand."""

import struct

from app.thumbnails.decoder.remote_file import RemoteFile

_LAYOUTS = {
    b"II*\0": ("<", "I", "H"),
    b"MM\0*": (">", "I", "H"),
    b"II+\0": ("<", "Q", "Q"),
    b"MM\0+": (">", "Q", "Q"),
}
"""The order of bytes, the type of an offset, and that of the number of tags."""
_EXTRA_SAMPLES, _LAYERS = 338, 37724


def prepare(file: RemoteFile, head: bytes) -> int:
    """Hide the layers, which can outgrow a decoder's memory. The flat picture lies beside them.

    Gives the number of bands that are saved selections, which libvips would take for alpha.
    """
    if head[:4] not in _LAYOUTS:
        return 0
    order, offset_type, count_type = _LAYOUTS[head[:4]]
    offset, count = struct.Struct(order + offset_type), struct.Struct(order + count_type)
    entry = struct.Struct(f"{order}HH{offset_type}{offset.size}s")
    start = offset.unpack_from(head, offset.size)[0] + count.size
    [tags] = count.unpack(file.read_range(start - count.size, start))
    entries, selections = file.read_range(start, start + tags * entry.size), 0
    for index, (tag, kind, values, field) in enumerate(entry.iter_unpack(entries)):
        if tag == _LAYERS:
            file.patch(start + index * entry.size, entry.pack(tag, kind, 1, b""))
        elif tag == _EXTRA_SAMPLES:
            length, [at] = 2 * values, offset.unpack(field)
            meanings = field[:length] if length <= offset.size else file.read_range(at, at + length)
            selections = 0 if any(meanings) else values  # Any meaning but 0 is alpha.
    return selections
