"""uvicorn's HTTP/1.1 connection, with the bounds that it lacks.

Stock uvicorn keeps heads, trailers and pipelined requests without limit, waits for a head for
ever, and keeps a client that never reads its reply. It also drops the body of a request that offers
an upgrade, as `curl --http2` and Java's client do over plain HTTP, which would store an empty file.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from app.http import problems
from app.http.body import HAS_ARRIVED
from app.http.server.bulk_body import SMALLEST_BULK_BODY, BulkBody, leftover
from app.http.server.reply_writer import ReplyWriter
from app.runtime.errors import InvalidRequestError

ON_SHUTDOWN = "on_shutdown"
"""In the lifespan's state: what to call when the server begins to wait for the last requests."""

_MOST_HEAD_BYTES = 64 * 1024
_MOST_HEADERS = 200
_MOST_PIPELINED = 32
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
        transport.set_write_buffer_limits(0)  # A slow reader then holds one piece, not two.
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
        super().shutdown()

    def data_received(self, data: bytes) -> None:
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
            writer = ReplyWriter(self.transport, has_body=self.scope["method"] != "HEAD")
            self.cycle.transport = writer  # type: ignore[assignment]
            self.scope[HAS_ARRIVED] = self.cycle.message_event.is_set  # type: ignore[literal-required]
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
            self.transport.close()

    def resume_writing(self) -> None:
        self._quiet_checks = 0
        super().resume_writing()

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
        idle = self.cycle is None or self.cycle.response_complete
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
