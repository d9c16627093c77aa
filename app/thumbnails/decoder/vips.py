"""Shrinks and encodes with libvips, which every decoder ends in."""

import pyvips

from app.thumbnails import protocol

_LOADERS = ("Jpeg", "Png", "Webp", "Nsgif", "Tiff", "Heif")
_QUALITY = 80

pyvips.cache_set_max(0)
pyvips.operation_block_set("VipsForeignLoad", True)
for _loader in _LOADERS:
    pyvips.operation_block_set(f"VipsForeignLoad{_loader}", False)
# Each decoder would otherwise work these out for itself.
for _operation in ("jpegload_source", "thumbnail_source", "thumbnail_image", "jpegsave_buffer"):
    pyvips.Introspect.get(_operation)


def check_pixels(width: int, height: int) -> None:
    if width * height > protocol.MOST_PIXELS:
        raise ValueError("The picture has too many pixels.")


def load(
    source: pyvips.Source, size: int, unwanted_bands: int = 0, **options: object
) -> pyvips.Image:
    """Upright by its EXIF. A JPEG is decoded at a fraction of its size."""
    header = pyvips.Image.new_from_source(source, "", access="sequential")
    check_pixels(header.width, header.height)
    if unwanted_bands:
        return shrink(header[:-unwanted_bands], size)
    return pyvips.Image.thumbnail_source(source, size, **_fitting(header, size), **options)


def shrink(image: pyvips.Image, size: int) -> pyvips.Image:
    return image.thumbnail_image(size, **_fitting(image, size))


def from_rows(
    data: bytes | memoryview, width: int, height: int, bands: int, stride: int, deep: bool = False
) -> pyvips.Image:
    """From rows of 8-bit samples, or 16-bit ones if `deep`. Each row may end in padding."""
    if deep:
        rows = pyvips.Image.new_from_memory(data, stride // 2, height, 1, "ushort")
        rows = rows.cast("uchar", shift=True)
    else:
        rows = pyvips.Image.new_from_memory(data, stride, height, 1, "uchar")
    pixels = rows.crop(0, 0, width * bands, height).bandfold(factor=bands)
    return pixels.copy(interpretation="srgb" if bands >= 3 else "b-w")


def encode(image: pyvips.Image) -> bytes:
    """As JPEG, or as WebP if anything shows through. No metadata is kept."""
    image = image.colourspace("srgb").cast("uchar")
    if image.hasalpha():
        image = image.copy_memory()
        if image[image.bands - 1].min() < 255:
            return bytes(image.webpsave_buffer(Q=_QUALITY, effort=1, keep="none"))
    return bytes(image[:3].jpegsave_buffer(Q=_QUALITY, keep="none"))


def _fitting(image: pyvips.Image, size: int) -> dict[str, object]:
    """The thumbnail has no profile, so its colours must be sRGB's."""
    options: dict[str, object] = {"height": size, "size": "down"}
    if image.get_typeof("icc-profile-data"):
        options["output_profile"] = "srgb"
    return options
