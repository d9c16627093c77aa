"""uvicorn's HTTP/1.1 connection, with the bounds that it lacks.

Stock uvicorn keeps heads, trailers and pipelined requests without limit, waits for a head for
ever, and keeps a client that never reads its reply. It also drops the body of a request that offers
an upgrade, as `curl --http2` and Java's client do over plain HTTP, which would store an empty file.
And it chunks replies to HTTP/1.0, and gives none to a client that has shut down its sending side.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from app.http import problems
from app.http.body import HAS_ARRIVED
from app.http.server import closing
from app.http.server.bulk_body import SMALLEST_BULK_BODY, BulkBody, leftover
from app.http.server.reply_writer import ReplyWriter
from app.runtime.errors import InvalidRequestError

ON_SHUTDOWN = "on_shutdown"
"""In the lifespan's state: what to call when the server begins to wait for the last requests."""
IS_STOPPING = "is_stopping"
"""In a request's state: the server has been told to stop, and takes requests only for a moment."""

_MOST_HEAD_BYTES = 64 * 1024
_MOST_HEADERS = 200
_MOST_PIPELINED = 32
_MOST_AFTER_NONSENSE = 8 << 20
"""Bytes that are discarded after a request that is not HTTP, so that its sender hears why."""
_STALLED_TIMEOUTS = 10
"""A paused download or video may be silent for longer than an upload."""


class BoundedProtocol(HttpToolsProtocol):
    when_lost: Callable[["BoundedProtocol"], None] | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = 0
        """Bytes of heads, chunk sizes and trailers since the last piece of a body."""
        self._quiet_checks = 0
        self._unsent = 0
        self._is_tls = closing.is_tls(transport)
        self._is_lingering = False
        # A slow reader then holds one piece, not two. TLS pauses at its limit, and not above it.
        transport.set_write_buffer_limits(int(self._is_tls))
        self._bulk: BulkBody | None = None
        self._watch_later()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        self._bulk = None
        super().connection_lost(exc)
        if self.when_lost is not None:
            self.when_lost(self)

    def shutdown(self) -> None:
        self.app_state[ON_SHUTDOWN]()
        if self.cycle is None or self.cycle.response_complete or self._is_lingering:
            closing.close(self.transport)
        else:
            self.cycle.keep_alive = False

    def eof_received(self) -> bool:  # type: ignore[override]
        """Answer a whole request. The reply's first byte tells if anyone is left to read it."""
        cycle = self.cycle
        is_owed_reply = cycle and not (cycle.more_body or cycle.response_complete)
        if not is_owed_reply or self._is_tls or self._is_lingering:
            return False
        cycle.keep_alive = cycle.waiting_for_100_continue = False
        if not cycle.response_started and not self.pipeline:
            self._writer.send_first_byte()
        closing.abort_once_reset(self.transport)
        return True

    def data_received(self, data: bytes) -> None:
        if self._is_lingering:
            self._may_discard -= len(data)
            if self._may_discard < 0:
                self.transport.abort()
            return
        self._unset_keepalive_if_required()
        if self._head_bytes > _MOST_HEAD_BYTES:
            self.send_400_response("The request's head is too large.")
            return
        self._head_bytes += len(data)
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
            return
        if self._bulk is not None:
            self.transport.set_protocol(self._bulk)

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            # The parser would drop a fragment, and DELETE /a/#b would delete all of /a/.
            if len(self.pipeline) >= _MOST_PIPELINED or b"#" in self.url:
                raise httptools.HttpParserError
            self._head_bytes = self._quiet_checks = 0
            super().on_headers_complete()
            self._writer = ReplyWriter(
                self.transport,
                self._close,
                has_body=self.scope["method"] != "HEAD",
                is_tls=self._is_tls,
            )
            self.cycle.transport = self._writer  # type: ignore[assignment]
            if self.scope["http_version"] != "1.1":
                self.cycle.send = partial(_send_unchunked, self.cycle)  # type: ignore[method-assign]
            self.scope[HAS_ARRIVED] = self.cycle.message_event.is_set  # type: ignore[literal-required]
            if self.server_state.lame_duck:
                self.scope["state"][IS_STOPPING] = True
            size = int(dict(self.headers).get(b"content-length", b"").lstrip(b"0") or 0)
            if size >= SMALLEST_BULK_BODY and not self.pipeline:
                self._bulk = BulkBody(self, size, self._end_bulk)
                self._receive_by(self._bulk.receive)
            elif self.scope["method"] == "PATCH":
                self._receive_by(partial(_receive_after_disconnect, self.cycle, self.cycle.receive))

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= _MOST_HEADERS:
            raise httptools.HttpParserError
        super().on_header(name, value)

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._bulk is not None:
            self._bulk.take_parsed(body)
            return
        if not self.cycle.body and not self.cycle.response_complete:
            # uvicorn appends to a bytearray and hands on a copy of that. Bytes need neither.
            self.cycle.body = b""  # type: ignore[assignment]
        elif isinstance(self.cycle.body, bytes):
            self.cycle.body = bytearray(self.cycle.body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._head_bytes, self._bulk = 0, None
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._quiet_checks = 0
        super().on_response_complete()

    def send_400_response(self, msg: str) -> None:
        if self.pipeline or (
            self.cycle and self.cycle.response_started and not self.cycle.response_complete
        ):
            self.transport.abort()  # A reply now could pass for the end of a download.
        else:
            reply = problems.response_for(InvalidRequestError(msg))
            lines = [b"HTTP/1.1 400 Bad Request", *map(b": ".join, reply.raw_headers)]
            self.transport.write(b"\r\n".join([*lines, b"connection: close", b"", reply.body]))
            self._linger(_MOST_AFTER_NONSENSE)

    def resume_writing(self) -> None:
        self._quiet_checks = 0
        super().resume_writing()

    def _close(self) -> None:
        cycle = self.cycle
        if cycle.more_body or self.pipeline:
            self._linger()
        elif not cycle.response_complete and cycle.scope["http_version"] != "1.1":
            closing.reset(self.transport)
        else:
            closing.close(self.transport)

    def _linger(self, most_bytes: float = math.inf) -> None:
        """Discard the rest of the input, until the client closes or the watchdog drops it."""
        if self.transport.is_closing():
            return
        self._is_lingering, self._bulk = True, None
        self._may_discard: float = most_bytes
        self.pipeline.clear()
        if self.cycle and not self.cycle.response_complete:
            self.cycle.disconnected, self.cycle.waiting_for_100_continue = True, False
            self.cycle.message_event.set()
        self.transport.set_protocol(self)
        self.flow.resume_reading()
        closing.close_in_stages(self.transport)

    def _receive_by(self, receive: Callable[[], Awaitable[Any]]) -> None:
        """Give the request's task another `receive`, which it picks up at its first step.

        Left in place, the function would keep the body's buffer until the next garbage collection.
        """
        self.cycle.receive = receive  # type: ignore[method-assign, assignment]
        if not self.pipeline:
            self.loop.call_soon(delattr, self.cycle, "receive")

    def _parse(self, data: bytes) -> None:
        while True:
            try:
                self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
            else:
                return

    def _end_bulk(self) -> None:
        self.on_message_complete()
        self.parser = httptools.HttpRequestParser(self)  # The old one is still owed the body.
        self.transport.set_protocol(self)

    def _head_without_upgrade(self) -> bytes:
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            raise httptools.HttpParserError
        lines = [b"%s %s HTTP/%s" % (method, self.url, version)]
        lines += [name + b": " + value for name, value in self.headers if name != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])

    def _watch_later(self) -> None:
        self._watchdog = self.loop.call_later(self.timeout_keep_alive, self._watch)

    def _watch(self) -> None:
        """Drop a client that sends no next request, or reads nothing of its reply."""
        unsent = self.transport.get_write_buffer_size()
        idle = self.cycle is None or self.cycle.response_complete or self._is_lingering
        quiet = unsent == self._unsent and (idle or unsent > 0)
        self._quiet_checks, self._unsent = self._quiet_checks + 1 if quiet else 0, unsent
        if self._quiet_checks > (_STALLED_TIMEOUTS if unsent else 1):
            self.transport.abort()
        else:
            self._watch_later()


async def _receive_after_disconnect(
    cycle: RequestResponseCycle, receive: Callable[[], Awaitable[Any]]
) -> Any:
    """uvicorn drops what it holds of a body when the connection is lost."""
    message = await receive()
    if cycle.disconnected and cycle.body:
        message, cycle.body = leftover(cycle.body), bytearray()
    return message


async def _send_unchunked(cycle: RequestResponseCycle, message: Any) -> None:
    """In HTTP/1.0, the end of the connection marks the end of a reply that has no length."""
    if message["type"] == "http.response.start":
        if b"content-length" in dict(message.get("headers", ())):
            del cycle.send
        else:
            cycle.chunked_encoding = False
    else:
        cycle.expected_content_length = len(message.get("body", b""))
    await RequestResponseCycle.send(cycle, message)
