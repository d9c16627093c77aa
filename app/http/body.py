"""Request bodies: bounded in size and in silence, and checked against their digest."""

import asyncio
import base64
import binascii
import hashlib
import json
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

from fastapi import Request
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope

from app.content.digests import ALGORITHMS, Beside
from app.http import rechecks
from app.http.context import store_of
from app.runtime.errors import (
    BrokenUploadError,
    DigestMismatchError,
    InvalidRequestError,
    LengthRequiredError,
    LimitError,
    MediaTypeError,
    SilentBodyError,
    TooLargeError,
    UnavailableError,
)
from app.runtime.settings import Settings
from offload.format import Buffer

SCOPE_KEY = "strongroom.body"
HAS_ARRIVED = "strongroom.has_arrived"
"""In the scope: a function that says whether `receive` would answer without waiting."""
_DIGEST_FIELDS = (b"content-digest", b"repr-digest", b"digest", b"content-md5")
_ABOUT_THE_BODY = {b"content-encoding", b"content-range", *_DIGEST_FIELDS}
_FRAMING = {b"content-length", b"transfer-encoding"}
_DIGESTS = {"sha-256": "sha256", "sha-512": "sha512"}
_BUDGET_BYTES = 8 << 20
_ORDINARY_BYTES = 16 << 10
_MOST_JSON_VALUES = 4096
"""Each value becomes an object, and each unknown key a validation error of over a kilobyte."""


class BodyBudget:
    """Bounds the memory that a worker holds for bodies that are read whole, such as JSON.

    They are read before the caller is known, so anyone can send many and stall each. A body of
    ordinary size needs no share of the budget, so that such callers can't keep others out.
    """

    def __init__(self, settings: Settings) -> None:
        self.free = max(_BUDGET_BYTES, 2 * settings.max_json_size)


class BodyGuard:
    """Stands between the server and every route. A body is small unless a route streams it."""

    def __init__(
        self, receive: Receive, scope: Scope, settings: Settings, budget: BodyBudget
    ) -> None:
        fields: list[tuple[bytes, bytes]] = scope["headers"]
        self.headers = headers = dict(reversed(fields))
        """The first header of each name. A dict is far quicker than Starlette's `Headers`."""
        self._fields, self._head_size = fields, len(fields)  # The server appends any trailers.
        self.declared_size = int(headers.get(b"content-length", b"").lstrip(b"0") or 0)
        self.streamed = False
        self._is_unframed = scope["http_version"] == "1.0" and _FRAMING.isdisjoint(headers)
        """In HTTP/1.0 a body may still follow, which the parser would take for no body."""
        self._names_a_body = b"content-type" in headers and scope["method"] in (
            "POST",
            "PUT",
            "PATCH",
        )
        self.size = 0
        """The bytes received so far."""
        self._receive = receive
        self.has_arrived: Callable[[], bool] = scope.get(HAS_ARRIVED, bool)
        self._settings = settings
        self._budget = budget
        self._reserved = 0
        self._ended = False
        self._stuck = headers.get(b"expect", b"").lower() == b"100-continue"

    @property
    def stuck(self) -> bool:
        """Whether the client is holding back a body, so that the connection can't be used again."""
        return self._stuck

    def require_length(self) -> None:
        if self._is_unframed:
            raise LengthRequiredError("Send Content-Length, even if it is 0.")

    def has_trailer(self, name: bytes) -> bool:
        return name in dict(self._fields[self._head_size :])

    async def receive(self) -> Message:
        """Gives a streamed body piece by piece, and any other in one message."""
        if self._ended:
            return await self._receive()
        if self.streamed:
            return await self._next_piece()
        self._admit(self.declared_size)
        whole = bytearray()
        while not self._ended:
            message = await self._next_piece()
            if message["type"] != "http.request":
                return message
            self._admit(self.size)
            whole += message.get("body", b"")
        _limit_json_values(whole)
        return {"type": "http.request", "body": bytes(whole), "more_body": False}

    def close(self) -> None:
        self._budget.free += self._reserved
        self._reserved = 0

    async def _next_piece(self) -> Message:
        if self._is_unframed and self._names_a_body:
            self.require_length()
        self._stuck = False
        message = await (self._receive() if self.has_arrived() else self._wait())
        self._ended = not message.get("more_body", False)
        self.size += len(message.get("body", b""))
        return message

    async def _wait(self) -> Message:
        timeout = self._settings.body_timeout
        try:
            async with asyncio.timeout(timeout):
                return await self._receive()
        except TimeoutError:
            self._stuck = True
            raise SilentBodyError(
                f"No data came for {timeout:g} seconds (STRONGROOM_BODY_TIMEOUT)."
            ) from None

    def _admit(self, size: int) -> None:
        if size > self._settings.max_json_size:
            raise LimitError("The body", self._settings.max_json_size, "MAX_JSON_SIZE")
        self.reserve(size)

    def reserve(self, size: int) -> None:
        """Take from the budget for holding so many bytes in all, until the request ends."""
        if size > max(_ORDINARY_BYTES, self._reserved):
            if size - self._reserved > self._budget.free:
                raise UnavailableError("Too many large requests are under way. Try again.")
            self._budget.free -= size - self._reserved
            self._reserved = size


def _limit_json_values(body: bytearray) -> None:
    """Count the commas and opening brackets outside strings, without parsing anything."""
    if len(body) <= _MOST_JSON_VALUES:
        return
    text = body.decode(json.detect_encoding(body), "replace")
    if not text.lstrip().startswith(("{", "[")):
        return
    most_quotes = 4 * _MOST_JSON_VALUES  # Two for a key, and two for its value.
    pieces = text.replace("\\\\", "").replace('\\"', "").split('"', most_quotes + 1)
    structure = "".join(pieces[::2])
    if len(pieces) > most_quotes + 1 or sum(map(structure.count, ",[{")) > _MOST_JSON_VALUES:
        raise TooLargeError(f"The body holds more than {_MOST_JSON_VALUES} JSON values.")


class RawBody:
    """A body of any size. Its iteration ends without an error only if all of it came.

    The client gets its `100 Continue` at the first read, so refuse what you can before that.
    """

    def __init__(self, request: Request) -> None:
        self._guard: BodyGuard = request.scope[SCOPE_KEY]
        self._guard.require_length()
        self._rechecks: rechecks.Rechecks = request.scope[rechecks.SCOPE_KEY]
        is_coded = b"transfer-encoding" in self._guard.headers
        if is_coded and request.headers.getlist("transfer-encoding") not in (
            ["chunked"],
            ["Chunked"],
        ):
            raise MediaTypeError("The only Transfer-Encoding that is understood is chunked.")
        self._guard.streamed = True
        self.declared_size = self._guard.declared_size

    def __aiter__(self) -> AsyncIterator[Buffer]:
        return self._pieces()

    async def _pieces(self) -> AsyncIterator[Buffer]:
        more = True
        while more:
            message = await self._guard.receive()
            if message["type"] != "http.request":
                raise BrokenUploadError("The connection closed before the whole body came.")
            piece, more = message.get("body", b""), message.get("more_body", False)
            if self._rechecks.are_due:
                await self._rechecks.run()
            if piece:
                yield piece
        if any(map(self._guard.has_trailer, _DIGEST_FIELDS)):
            raise InvalidRequestError("Send Content-Digest as a header, not as a trailer.")


class StreamedBody(RawBody):
    """A file's bytes as they are, checked against the digests in the request's headers."""

    def __init__(self, request: Request, digests: Mapping[str, str] | None = None) -> None:
        """`digests` are to be checked too. They are as `digest_field` gives them."""
        super().__init__(request)
        self._store = store_of(request)
        self._digests = []
        if not _ABOUT_THE_BODY.isdisjoint(self._guard.headers):
            _refuse_encodings(request.headers)
            self._digests = _all_digests(request.headers)
        for name, value in (digests or {}).items():
            running = hashlib.new(ALGORITHMS[name], usedforsecurity=False)
            self._digests.append((running, base64.b64decode(value)))

    @property
    def digests(self) -> dict[str, str]:
        """The digests that the body is checked against, as `digest_field` gives them."""
        return dict(digest_field(running.name, expected) for running, expected in self._digests)

    def __aiter__(self) -> AsyncIterator[Buffer]:
        return self._checked() if self._digests else self._pieces()

    async def _checked(self) -> AsyncIterator[Buffer]:
        beside = Beside(self._store, [running.update for running, _ in self._digests])
        async for piece in self._pieces():
            await beside.add(piece)
            yield piece
        await beside.finish()
        _require_matches(self._digests)


class BufferedBody:
    """A body that is read in small parts of known length."""

    def __init__(self, request: Request) -> None:
        self._pieces = aiter(StreamedBody(request))
        self._buffer = bytearray()

    async def line(self, most: int) -> bytes:
        searched = 0
        while (end := self._buffer.find(b"\n", searched, most)) < 0:
            if (searched := len(self._buffer)) >= most:
                raise TooLargeError(f"The body's first line is over {most} bytes.")
            await self._fill()
        return await self.exactly(end + 1)

    async def exactly(self, size: int) -> bytes:
        while len(self._buffer) < size:
            await self._fill()
        part = bytes(memoryview(self._buffer)[:size])
        del self._buffer[:size]
        return part

    async def require_end(self) -> None:
        """Only now have the body's digests been checked."""
        if self._buffer or await anext(self._pieces, None) is not None:
            raise InvalidRequestError("The body is longer than its first line says.")

    async def _fill(self) -> None:
        if (piece := await anext(self._pieces, None)) is None:
            raise InvalidRequestError(
                "The body ends early. It needs a line of JSON, and the files."
            )
        self._buffer += piece


def digest_field(algorithm: str, digest: bytes) -> tuple[str, str]:
    """The name that RFC 9530 has for this algorithm of hashlib's, and the digest in base64."""
    name = next(name for name, own in ALGORITHMS.items() if own == algorithm)
    return name, base64.b64encode(digest).decode()


def check_digests(headers: Headers, body: bytes) -> None:
    """Check the digests in the headers against a body that has been read whole."""
    digests = _all_digests(headers)
    for running, _ in digests:
        running.update(body)
    _require_matches(digests)


def _require_matches(digests: list[tuple[Any, bytes]]) -> None:
    if any(running.digest() != expected for running, expected in digests):
        raise DigestMismatchError("The body doesn't match its digest. Nothing was kept.")


def _all_digests(headers: Headers) -> list[tuple[Any, bytes]]:
    fields = map(bytes.decode, _DIGEST_FIELDS)
    return [each for field in fields for each in _expected_digests(field, headers.getlist(field))]


def _refuse_encodings(headers: Headers) -> None:
    if headers.get("content-encoding", "identity").lower() != "identity":
        raise MediaTypeError("Send the bytes as they are, with no Content-Encoding.")
    if "content-range" in headers:
        raise InvalidRequestError("A part of a file can't be written: drop Content-Range.")


def _expected_digests(field: str, values: list[str]) -> list[tuple[Any, bytes]]:
    """Read `sha-256=:BASE64:` and the older forms. Refuse a field that can't be checked."""
    members = dict(member.strip().partition("=")[::2] for member in ",".join(values).split(","))
    known = _DIGESTS
    if field == "content-md5" and values:
        members, known = {"md5": ",".join(values)}, {"md5": "md5"}
    digests = []
    for algorithm, value in members.items():
        if algorithm.lower() not in known:
            continue
        running = hashlib.new(known[algorithm.lower()], usedforsecurity=False)
        try:
            expected = base64.b64decode(value.partition(";")[0].strip(":"), validate=True)
        except (binascii.Error, ValueError):
            expected = b""
        if len(expected) != running.digest_size:
            raise InvalidRequestError(f"{field.title()} holds no {algorithm.lower()} in base64.")
        digests.append((running, expected))
    if values and not digests:
        raise InvalidRequestError(
            f"{field.title()} must give sha-256=:BASE64: or sha-512=:BASE64:."
        )
    return digests
