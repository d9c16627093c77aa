"""Which files have thumbnails, and in which sizes."""

from typing import Literal

Decoder = Literal["image", "raw", "pdf", "video"]
"""The name of a module in `app.thumbnails.decoder`."""

SIZES = (32, 64, 128, 256, 512, 1024, 2048)
"""Of the longer side, in pixels. There are few, so that a version has few thumbnails."""

_EXTENSIONS: dict[Decoder, str] = {
    "image": "avif gif heic heif hif jfif jpe jpeg jpg png tif tiff webp",
    "raw": "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl "
    "sr2 srf srw",
    "pdf": "pdf",
    "video": "3gp avi m2ts m4v mkv mov mp4 mpeg mpg mts ogv webm wmv",
}
_DECODERS = {each: decoder for decoder, known in _EXTENSIONS.items() for each in known.split()}


def decoder_for(name: str) -> Decoder | None:
    stem, _, extension = name.rpartition(".")
    return _DECODERS.get(extension.lower()) if stem else None


def size_within(pixels: int) -> int:
    return max(size for size in SIZES if size <= pixels)


def size_covering(pixels: int) -> int:
    return next((size for size in SIZES if size >= pixels), SIZES[-1])
