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
from starlette.types import Message, Receive, Scope, Send

from app.content.checksums import Checksums
from app.content.version_reader import Chunk
from app.fs.item import Item
from app.fs.reading import OpenFile
from app.http import charsets, conditions
from app.http.context import store_of
from app.http.middleware import HEAD_ONLY
from app.http.ranges import parse as parse_ranges
from app.runtime.errors import StrongroomError
from app.store.store import Store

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
_NOT_PLAIN = re.compile(r'[^ -~]|["\\%]')
_OPAQUE = "application/octet-stream"
_PDF_POLICY = (
    "default-src 'none'; object-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'self'"
)
"""A PDF gets no `sandbox`, since browsers won't show one in it. Their viewers have their own.
WebKit gives its viewer the frame's size by an inline style."""
_ALSO_IN_304 = ("etag", "last-modified", "cache-control", "content-security-policy")
"""A cache puts a 304's headers over its own, so the default policy would replace a PDF's."""

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_ANY_BYTES = {"content": {_OPAQUE: _BINARY, "*/*": _BINARY}}
"""The opaque type is listed too, since client generators don't understand `*/*`."""
FILE_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: _ANY_BYTES,
    206: _ANY_BYTES,
    304: {"description": "The caller's copy is current."},
}


async def reply_for(
    request: Request,
    file: OpenFile,
    *,
    inline: bool = False,
    by_own_time: bool = False,
    name: str | None = None,
) -> Response:
    """Answer a GET for a file, with its conditions and ranges. It is saved under `name`."""
    headers, parts = request.headers, None
    about = headers_for(file.item, inline=inline, by_own_time=by_own_time, name=name)
    if await conditions.is_fresh(headers, file, by_own_time=by_own_time):
        return Response(None, 304, {key: about[key] for key in _ALSO_IN_304 if key in about})
    if "range" in headers and await conditions.may_send_part(
        headers, file, by_own_time=by_own_time
    ):
        parts = parse_ranges(headers["range"], file.item.size)
    may_be_text = about["content-type"].startswith(("text/", _OPAQUE))
    return FileReply(file, parts, about, store_of(request) if inline and may_be_text else None)


def validators(item: Item, *, by_own_time: bool = False) -> dict[str, str]:
    return {
        "etag": conditions.etag(item),
        "last-modified": conditions.last_modified(item, by_own_time=by_own_time),
        "cache-control": "private, no-cache",
    }


def headers_for(
    file: Item, *, inline: bool = False, by_own_time: bool = False, name: str | None = None
) -> dict[str, str]:
    media_type = content_type(file.name)
    is_shown = inline and media_type != _OPAQUE
    headers = validators(file, by_own_time=by_own_time) | {
        "accept-ranges": "bytes",
        "content-disposition": disposition(name or file.name, inline=is_shown),
        "content-type": media_type,
    }
    if inline and media_type == "application/pdf":
        headers["content-security-policy"] = _PDF_POLICY
    return headers


class FileReply(Response):
    """The status goes out only once the first bytes have passed their checks.

    Damage found after that breaks the connection short of the declared length.
    """

    def __init__(
        self,
        file: OpenFile,
        ranges: list[tuple[int, int]] | None,
        about: dict[str, str],
        for_charset: Store | None = None,
    ) -> None:
        """With `for_charset`, one of that store's threads works out the text's encoding."""
        item, media_type = file.item, about["content-type"]
        self._download = file.content
        self._size = item.size
        self._for_charset = for_charset
        self._shows_checksums = file.shows_checksums
        self._parts = [(b"", start, stop) for start, stop in ranges or [(0, item.size)]]
        self._closing = b""
        headers = about | {"x-accel-buffering": "no"}  # Otherwise nginx spools plaintext to disk.
        if ranges and len(ranges) == 1:
            headers["content-range"] = _content_range(*ranges[0], item.size)
        elif ranges:
            headers["content-type"] = self._make_multipart(media_type, item.size)
        length = sum(len(head) + stop - start for head, start, stop in self._parts)
        self._length = length + len(self._closing)
        headers["content-length"] = str(self._length)
        super().__init__(status_code=206 if ranges else 200, headers=headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._download.is_small and not (self._closing or self._for_charset):
            _, start, stop = self._parts[0]
            content = await self._download.whole()
            await send(self._head())
            await send({"type": "http.response.body", "body": content[start:stop]})
            return
        async with self._download, aclosing(self._chunks()) as chunks:
            if self._for_charset is not None:
                await self._name_charset(self._for_charset)
            first = [await anext(chunks)]
            await send(self._head())
            if len(first[0]) == self._length and not scope[HEAD_ONLY]:
                await send({"type": "http.response.body", "body": first[0]})
            elif scope[HEAD_ONLY] or await send_body(first.pop(), chunks, receive, send):
                await send({"type": "http.response.body", "body": self._closing})

    def _head(self) -> Message:
        if self._shows_checksums:
            self.raw_headers += _checksum_headers(self._download.checksums)
        return {
            "type": "http.response.start",
            "status": self.status_code,
            "headers": self.raw_headers,
        }

    async def _name_charset(self, store: Store) -> None:
        """By the file's start, so that every range of it gets the same answer."""
        size = min(self._size, charsets.SAMPLE_SIZE)
        async with aclosing(self._download.read(0, size)) as chunks:
            sample = b"".join([bytes(chunk) async for chunk in chunks])
        is_whole = size == self._size
        if charset := await store.on_thread(charsets.charset_of, sample, is_whole=is_whole):
            self.headers["x-text-charset"] = charset
            if self.headers["content-type"].startswith("text/"):
                self.headers["content-type"] += f"; charset={charset}"

    async def _chunks(self) -> AsyncGenerator[Chunk, None]:
        for head, start, stop in self._parts:
            async with aclosing(self._download.read(start, stop)) as chunks:
                if head:
                    yield head + await anext(chunks)
                async for chunk in chunks:
                    yield chunk

    def _make_multipart(self, media_type: str, size: int) -> str:
        boundary = secrets.token_hex(16)
        for index, (_, start, stop) in enumerate(self._parts):
            head = (
                f"\r\n--{boundary}\r\nContent-Type: {media_type}\r\n"
                f"Content-Range: {_content_range(start, stop, size)}\r\n\r\n"
            )
            self._parts[index] = (head.encode(), start, stop)
        self._closing = f"\r\n--{boundary}--\r\n".encode()
        return f"multipart/byteranges; boundary={boundary}"


async def send_body(
    chunk: Chunk | None, rest: AsyncGenerator[Chunk, None], receive: Receive, send: Send
) -> bool:
    """Send the chunks until they end or the client leaves, and return whether all were sent."""
    gone = asyncio.create_task(disconnection(receive))
    try:
        while chunk is not None and not gone.done():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            # An empty piece waits until the chunk before it has left the buffer.
            await send({"type": "http.response.body", "more_body": True})
            chunk = await anext(rest, None)
    except StrongroomError as error:
        log.error("A download was broken off. %s", error)
    finally:
        gone.cancel()
    return chunk is None


async def disconnection(receive: Receive) -> None:
    """Return once the client of a GET has left."""
    try:
        while (await receive())["type"] != "http.disconnect":
            pass
    except StrongroomError:
        return  # The GET came with a body, and that broke a limit.


def _checksum_headers(checksums: Checksums) -> list[tuple[bytes, bytes]]:
    """The checksums cover the whole file, also in a reply with only a part of it."""
    headers = [(b"x-file-crc32", b"%08x" % checksums.crc32)]
    if checksums.digests:
        digests = ", ".join([f"{name}=:{value}:" for name, value in checksums.digests.items()])
        headers.append((b"repr-digest", digests.encode()))
    return headers


def _content_range(start: int, stop: int, size: int) -> str:
    return f"bytes {start}-{stop - 1}/{size}"


def content_type(name: str) -> str:
    """Guess the type, but give none that a browser runs: never HTML, SVG, XML or a script."""
    guess = _TYPES.get(f".{name.rpartition('.')[2].lower()}" if "." in name[1:] else "", "")
    return guess if _PASSIVE.fullmatch(guess) else _OPAQUE


def disposition(name: str, *, inline: bool) -> str:
    """Content-Disposition by RFC 6266. `filename*` has the name if the plain form can't hold it."""
    how = "inline" if inline else "attachment"
    plain = _NOT_PLAIN.sub("_", name)
    if plain == name:
        return f'{how}; filename="{name}"'
    return f"{how}; filename*=UTF-8''{quote(name, safe='')}; filename=\"{plain}\""
