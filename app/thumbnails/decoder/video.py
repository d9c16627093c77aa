"""A key frame from early in a video. Only the index and that frame are read."""

import contextlib
import importlib
import pkgutil

import av

from app.thumbnails import protocol
from app.thumbnails.decoder import vips
from app.thumbnails.decoder.remote_file import RemoteFile

_CONTAINERS = "asf,avi,matroska,mov,mpeg,mpegts,ogg"
_MOST_SKIPPED = 10 * av.time_base
"""A tenth of the video is skipped, up to this, since many begin in black."""

# PyAV imports some of its parts only when it meets a stream, which a confined decoder can't.
for _part in pkgutil.walk_packages(av.__path__, "av."):
    if _part.name not in ("av.__main__", "av.datasets"):
        importlib.import_module(_part.name)


def render(file: RemoteFile, size: int) -> bytes:
    options = {"format_whitelist": _CONTAINERS, "max_pixels": str(protocol.MOST_PIXELS)}
    with av.open(file.buffered(), "r", options=options, metadata_errors="ignore") as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        vips.check_pixels(stream.width, stream.height)
        start = container.start_time or 0
        with contextlib.suppress(av.FFmpegError):
            container.seek(start + min((container.duration or 0) // 10, _MOST_SKIPPED))
        if (frame := next(container.decode(stream), None)) is None:
            container.seek(0)
            frame = next(container.decode(stream))
        shown = frame.width * float(stream.sample_aspect_ratio or 1), frame.height
        scale = min(size / max(shown), 1)
        width, height = (max(round(side * scale), 1) for side in shown)
        plane = frame.reformat(width, height, "rgb24", interpolation="AREA").planes[0]
        image = vips.from_rows(bytes(plane), width, height, 3, plane.line_size)
        return vips.encode(image.rot(f"d{round(-frame.rotation / 90) % 4 * 90}"))
