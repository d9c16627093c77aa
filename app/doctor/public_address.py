"""Requests to the public URL that the server answers with an echo. None of them has any effect."""

import contextlib
import gzip
import http.client
import json
import os
import ssl
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from app.http import echo
from app.vault.keyring import KeyRing

_SECONDS = 15


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    seen: dict[str, Any]
    """How the request reached this store's server. It is empty if it didn't."""
    seconds: float
    """From the body's first byte to its last."""


class PublicAddress:
    def __init__(self, url: str, ring: KeyRing) -> None:
        self.url = url
        self._parts = urlsplit(url)
        self._ring = ring
        self.host = self._parts.netloc.encode("idna").decode()
        self.base = self._parts.path

    def ask(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str] | None = None,
        body: Iterable[bytes] | None = None,
    ) -> Reply:
        asked = echo.challenge(self._ring, os.urandom(16).hex())
        with self._connection() as connection:
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):  # A refusal came.
                connection.request(method, self.base + path, body, self._headers(asked, headers))
            reply = connection.getresponse()
            content, began = reply.read(1), time.monotonic()
            content += reply.read(1 << 16)
        seconds, seen = time.monotonic() - began, dict[str, Any]()
        with contextlib.suppress(ValueError, KeyError, TypeError, EOFError, gzip.BadGzipFile):
            is_packed = reply.headers["content-encoding"] == "gzip"
            found = json.loads(gzip.decompress(content) if is_packed else content)
            seen = found if found["proof"] == echo.proof(self._ring, asked) else {}
        return Reply(reply.status, reply.headers, seen, seconds)

    def refuses_length(self, path: str, length: int) -> bool:
        """Announce a body, and send none of it."""
        asked = echo.challenge(self._ring, os.urandom(16).hex())
        headers = self._headers(asked, {"Content-Length": str(length), "Expect": "100-continue"})
        with self._connection() as connection:
            connection.request("PUT", self.base + path, headers=headers)
            with contextlib.suppress(TimeoutError), connection.sock.makefile("rb") as reply:
                return reply.readline(100).split()[1:2] == [b"413"]
        return False

    def _headers(self, asked: str, more: Mapping[str, str] | None) -> dict[str, str]:
        usual = {"Host": self.host, "User-Agent": "strongroom-doctor", echo.HEADER.decode(): asked}
        return usual | dict(more or {})

    @contextlib.contextmanager
    def _connection(self) -> Iterator[http.client.HTTPConnection]:
        connection = (
            http.client.HTTPSConnection(
                self.host, timeout=_SECONDS, context=ssl.create_default_context()
            )
            if self._parts.scheme == "https"
            else http.client.HTTPConnection(self.host, timeout=_SECONDS)
        )
        with contextlib.closing(connection):
            connection.connect()
            yield connection
