"""A PDF's first page. No font of the system can be opened, so PDFium's own stand in."""

import pypdfium2

from app.thumbnails.decoder import vips
from app.thumbnails.decoder.remote_file import RemoteFile


def render(file: RemoteFile, size: int) -> bytes:
    page = pypdfium2.PdfDocument(file.buffered())[0]
    scale = (size - 0.01) / max(page.get_size())  # The sides are rounded up.
    bitmap = page.render(scale=scale, rev_byteorder=True)
    pixels = memoryview(bitmap.buffer).cast("B")
    return vips.encode(
        vips.from_rows(pixels, bitmap.width, bitmap.height, bitmap.n_channels, bitmap.stride)
    )
