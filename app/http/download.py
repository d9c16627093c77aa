"""Sends a stored file, or ranges of it, as a reply."""

import asyncio
import logging
import mimetypes
import re
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from app.content.download import Download
from app.content.version_reader import Chunk
from app.fs import versions
from app.fs.tree import Version
from app.http import conditions
from app.http.middleware import HEAD_ONLY
from app.http.ranges import parse as parse_ranges
from app.runtime.clock import SECOND
from app.runtime.errors import StrongroomError
from app.store.store import Store
from offload.devices.contract import Kind

log = logging.getLogger(__name__)

_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".avif": "image/avif",
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".m4v": "video/mp4",
    ".mkv": "video/x-matroska",
    ".oga": "audio/ogg",
    ".ogg": "audio/ogg",
    ".ogv": "video/ogg",
    ".webp": "image/webp",
}
_PASSIVE = re.compile(r"(image|audio|video)/(?!.*xml).*|application/(pdf|zip)|text/(plain|csv)")
_OPAQUE = "application/octet-stream"
_PDF_POLICY = "default-src 'none'; object-src 'self'; frame-ancestors 'self'"
"""Browsers show no PDF in a sandbox. Their viewers have one of their own."""

_ANY_BYTES = {"content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}
FILE_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: _ANY_BYTES,
    206: _ANY_BYTES,
    304: {"description": "The caller's copy is current."},
}


async def reply_for(
    request: Request,
    store: Store,
    version: Version,
    name: str,
    *,
    inline: bool = False,
    kind: Kind | None = None,
    with_crc: bool = False,
) -> Response:
    """Answer a GET for a version, with its conditions and ranges.

    A CRC can give away a short secret, so it is not for links, where HEAD counts as no download.
    """
    download = Download(store, version, kind)
    if conditions.is_fresh(request.headers, version):
        return Response(status_code=304, headers=validators(version))
    parts = None
    if "range" in request.headers and await _may_send_part(request, store, version):
        parts = parse_ranges(request.headers["range"], version.size)
    return FileReply(download, version, name, parts, inline=inline, with_crc=with_crc)


async def _may_send_part(request: Request, store: Store, version: Version) -> bool:
    """If-Range. A date will do only for an unmoved version that has its second to itself."""
    validator = request.headers.get("if-range")
    if validator is None or validator == conditions.etag(version):
        return True
    second = conditions.seconds(validator)
    if second != version.created_at // SECOND or version.moved_at > version.created_at:
        return False
    return await store.catalogue.read(lambda db: versions.has_its_second(db, version))


def validators(version: Version) -> dict[str, str]:
    return {
        "etag": conditions.etag(version),
        "last-modified": conditions.last_modified(version),
        "cache-control": "private, no-cache",
    }


class FileReply(Response):
    """The status goes out only once the first bytes have passed their checks.

    Damage found after that breaks the connection short of the declared length.
    """

    def __init__(
        self,
        download: Download,
        version: Version,
        name: str,
        ranges: list[tuple[int, int]] | None,
        *,
        inline: bool = False,
        with_crc: bool = False,
    ) -> None:
        self._download = download
        self._with_crc = with_crc
        self._parts = [(b"", start, stop) for start, stop in ranges or [(0, version.size)]]
        self._closing = b""
        content_type = _content_type(name)
        headers = validators(version) | {
            "accept-ranges": "bytes",
            "content-disposition": disposition(name, inline=inline and content_type != _OPAQUE),
            "content-type": content_type,
            "x-accel-buffering": "no",  # Else nginx spools the plaintext to its disk.
        }
        if inline and content_type == "application/pdf":
            headers["content-security-policy"] = _PDF_POLICY
        if ranges and len(ranges) == 1:
            headers["content-range"] = _content_range(*ranges[0], version.size)
        elif ranges:
            headers["content-type"] = self._make_multipart(content_type, version.size)
        length = sum(len(head) + stop - start for head, start, stop in self._parts)
        self._length = length + len(self._closing)
        headers["content-length"] = str(self._length)
        super().__init__(status_code=206 if ranges else 200, headers=headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._download, aclosing(self._chunks()) as chunks:
            first = [await anext(chunks)]
            if self._with_crc:
                self.raw_headers.append((b"x-file-crc32", b"%08x" % self._download.crc32))
            await send(
                {
                    "type": "http.response.start",
                    "status": self.status_code,
                    "headers": self.raw_headers,
                }
            )
            if len(first[0]) == self._length and not scope[HEAD_ONLY]:
                await send({"type": "http.response.body", "body": first[0]})
            elif scope[HEAD_ONLY] or await send_body(first.pop(), chunks, receive, send):
                await send({"type": "http.response.body", "body": self._closing})

    async def _chunks(self) -> AsyncGenerator[Chunk, None]:
        for head, start, stop in self._parts:
            async with aclosing(self._download.read(start, stop)) as chunks:
                if head:
                    yield head + await anext(chunks)
                async for chunk in chunks:
                    yield chunk

    def _make_multipart(self, content_type: str, size: int) -> str:
        boundary = secrets.token_hex(16)
        for index, (_, start, stop) in enumerate(self._parts):
            head = (
                f"\r\n--{boundary}\r\nContent-Type: {content_type}\r\n"
                f"Content-Range: {_content_range(start, stop, size)}\r\n\r\n"
            )
            self._parts[index] = (head.encode(), start, stop)
        self._closing = f"\r\n--{boundary}--\r\n".encode()
        return f"multipart/byteranges; boundary={boundary}"


async def send_body(
    chunk: Chunk | None, rest: AsyncGenerator[Chunk, None], receive: Receive, send: Send
) -> bool:
    """Returns whether all was sent."""
    gone = asyncio.create_task(_disconnection(receive))
    try:
        while chunk is not None and not gone.done():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body", "more_body": True})  # Waits for it to leave.
            chunk = await anext(rest, None)
    except StrongroomError as error:
        log.error("A download was broken off. %s", error)
    finally:
        gone.cancel()
    return chunk is None


async def _disconnection(receive: Receive) -> None:
    try:
        while (await receive())["type"] != "http.disconnect":
            pass
    except StrongroomError:
        return  # The GET came with a body, and that broke a limit.


def _content_range(start: int, stop: int, size: int) -> str:
    return f"bytes {start}-{stop - 1}/{size}"


def _content_type(name: str) -> str:
    """Only types that no browser runs: never HTML, SVG, XML or a script."""
    guess = _TYPES.get(f".{name.rpartition('.')[2].lower()}" if "." in name[1:] else "", "")
    return guess if _PASSIVE.fullmatch(guess) else _OPAQUE


def disposition(name: str, *, inline: bool) -> str:
    """RFC 6266. The exact name comes in `filename*` whenever the plain form can't hold it."""
    how = "inline" if inline else "attachment"
    plain = re.sub(r'[^ -~]|["\\%]', "_", name)
    if plain == name:
        return f'{how}; filename="{name}"'
    return f"{how}; filename*=UTF-8''{quote(name, safe='')}; filename=\"{plain}\""
