"""Accepts connections, and shares them out among the workers.

All of them wait at one socket, and the first to wake would take nearly a whole burst, for as long
as those connections last. So a worker that has more than another stands back for a moment.
"""

import asyncio
import contextlib
import logging
import select
import socket
import ssl
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import uvloop

from app.http.server.protocol import BoundedProtocol

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.001
_MOST_RETRIES = 20
"""The other worker may be busy or stuck. A client waits no longer than this for it."""
_SECONDS_AFTER_ERROR = 1
_MOST_HANDSHAKES = 512
"""No limit on connections counts these. The oldest makes way, so that stalling keeps nobody out."""
_TLS_TIMEOUTS = {"ssl_handshake_timeout": 30, "ssl_shutdown_timeout": 86400}
"""A shutdown includes sending the last of a reply. `BoundedProtocol` drops a client that stalls."""


class ConnectionCounts(Protocol):
    def post_connections(self, count: int | None) -> None:
        """Tell the others how many connections this worker has, or None if it takes no more."""

    def others_connections(self) -> list[int]: ...


class Alone:
    """The counts of a server with one worker."""

    def post_connections(self, count: int | None) -> None:
        pass

    def others_connections(self) -> list[int]:
        return []


class BalancingLoop(uvloop.Loop):
    """uvicorn lets us choose the loop, but not how it listens."""

    def __init__(self, counts: ConnectionCounts) -> None:
        super().__init__()
        self._counts = counts

    async def create_server(  # type: ignore[override]
        self,
        make_protocol: Callable[[], BoundedProtocol],
        *,
        sock: socket.socket,
        ssl: ssl.SSLContext | None = None,
        **_: Any,
    ) -> "ConnectionBalancer":
        return ConnectionBalancer(sock, make_protocol, self._counts, ssl)


class ConnectionBalancer:
    def __init__(
        self,
        listener: socket.socket,
        make_protocol: Callable[[], BoundedProtocol],
        counts: ConnectionCounts,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._tls: dict[str, Any] = {"ssl": tls, **_TLS_TIMEOUTS} if tls else {}
        self._handshakes: dict[socket.socket, None] = {}
        self._loop = asyncio.get_running_loop()
        self._listener = listener
        self._make_protocol = make_protocol
        self._counts = counts
        self._connections: set[BoundedProtocol] = set()
        self._connecting: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._is_closed = False
        self._backlog = select.poll()
        self._backlog.register(listener, select.POLLIN)
        listener.setblocking(False)
        self._publish_count()
        self._resume()

    def close(self) -> None:
        self._is_closed = True
        self._loop.remove_reader(self._listener.fileno())
        if self._timer is not None:
            self._timer.cancel()
        self._publish_count()

    async def wait_closed(self) -> None:
        pass

    def _resume(self) -> None:
        self._timer = None
        self._loop.add_reader(self._listener.fileno(), self._on_readable)

    def _on_readable(self) -> None:
        while self._is_least_loaded():
            if not self._accept() or self._tls:  # A handshake is work: let it begin.
                return
        self._pause(_RETRY_SECONDS, partial(self._retry, _MOST_RETRIES))

    def _is_least_loaded(self) -> bool:
        """Allows an eighth more than the others, so that a burst isn't accepted one by one."""
        ours = len(self._connections)
        return all(ours <= theirs + theirs // 8 for theirs in self._counts.others_connections())

    def _retry(self, retries: int) -> None:
        if self._is_least_loaded() or not self._backlog.poll(0):
            self._resume()
        elif retries:
            self._pause(_RETRY_SECONDS, partial(self._retry, retries - 1))
        else:
            self._resume()
            while self._accept():
                pass

    def _pause(self, seconds: float, then: Callable[[], None]) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._timer = self._loop.call_later(seconds, then)

    def _accept(self) -> bool:
        """Accept one connection. Returns whether more may be waiting."""
        try:
            connection, _ = self._listener.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return False
        except OSError as error:
            log.warning("No connection can be taken for now: %s.", error.strerror)
            self._pause(_SECONDS_AFTER_ERROR, self._resume)
            return False
        protocol = self._make_protocol()
        protocol.when_lost = self._forget
        self._connections.add(protocol)
        self._publish_count()
        task = self._loop.create_task(self._connect(connection, protocol))
        self._connecting.add(task)
        task.add_done_callback(self._connecting.discard)
        return True

    async def _connect(self, connection: socket.socket, protocol: BoundedProtocol) -> None:
        """It is never cancelled: the protocol would not hear of the loss, and hold up the drain."""
        if self._tls:
            self._admit_handshake(connection)
        try:
            await self._loop.connect_accepted_socket(lambda: protocol, connection, **self._tls)
        except OSError:
            connection.close()
            self._forget(protocol)
        else:
            if self._is_closed:
                protocol.shutdown()
        finally:
            self._handshakes.pop(connection, None)

    def _admit_handshake(self, connection: socket.socket) -> None:
        self._handshakes[connection] = None
        if len(self._handshakes) > _MOST_HANDSHAKES:
            del self._handshakes[oldest := next(iter(self._handshakes))]
            with contextlib.suppress(OSError):
                oldest.shutdown(socket.SHUT_RDWR)

    def _forget(self, protocol: BoundedProtocol) -> None:
        self._connections.discard(protocol)
        self._publish_count()

    def _publish_count(self) -> None:
        self._counts.post_connections(None if self._is_closed else len(self._connections))
