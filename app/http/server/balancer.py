"""Shares new connections out among the workers.

All of them wait at one socket, and the first to wake would take nearly a whole burst, for as long
as those connections last. So a worker that has more than another stands back for a moment.
"""

import asyncio
import logging
import select
import socket
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import uvloop

from app.http.server.protocol import BoundedProtocol

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.001
_PATIENCE_STEPS = 20
"""The other worker may be busy or stuck. A client waits no longer than this for it."""
_REST_SECONDS = 1


class Loads(Protocol):
    def post_connections(self, count: int | None) -> None:
        """How many this worker has. None when it takes no more."""

    def others_connections(self) -> list[int]: ...


class SharingLoop(uvloop.Loop):
    """uvicorn lets us choose the loop, but not how it listens."""

    def __init__(self, loads: Loads) -> None:
        super().__init__()
        self._loads = loads

    async def create_server(  # type: ignore[override]
        self, make_protocol: Callable[[], BoundedProtocol], *, sock: socket.socket, **_: Any
    ) -> "ConnectionBalancer":
        return ConnectionBalancer(sock, make_protocol, self._loads)


class ConnectionBalancer:
    def __init__(
        self, listener: socket.socket, make_protocol: Callable[[], BoundedProtocol], loads: Loads
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._listener = listener
        self._make_protocol = make_protocol
        self._loads = loads
        self._inside: set[BoundedProtocol] = set()
        self._entering: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._is_closed = False
        self._knocking = select.poll()
        self._knocking.register(listener, select.POLLIN)
        listener.setblocking(False)
        self._post()
        self._open()

    def close(self) -> None:
        self._is_closed = True
        self._loop.remove_reader(self._listener.fileno())
        if self._timer is not None:
            self._timer.cancel()
        for task in self._entering:
            task.cancel()
        self._post()

    async def wait_closed(self) -> None:
        pass

    def _open(self) -> None:
        self._timer = None
        self._loop.add_reader(self._listener.fileno(), self._answer)

    def _answer(self) -> None:
        while self._is_our_turn():
            if not self._admit():
                return
        self._pause(_STEP_SECONDS, partial(self._look_again, _PATIENCE_STEPS))

    def _is_our_turn(self) -> bool:
        """With some slack, so that a crowd is not let in one at a time."""
        ours = len(self._inside)
        return all(ours <= theirs + theirs // 8 for theirs in self._loads.others_connections())

    def _look_again(self, patience: int) -> None:
        if self._is_our_turn() or not self._knocking.poll(0):
            self._open()
        elif patience:
            self._pause(_STEP_SECONDS, partial(self._look_again, patience - 1))
        else:
            self._open()
            while self._admit():
                pass

    def _pause(self, seconds: float, then: Callable[[], None]) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._timer = self._loop.call_later(seconds, then)

    def _admit(self) -> bool:
        """Returns whether more may be waiting."""
        try:
            connection, _ = self._listener.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return False
        except OSError as error:
            log.warning("No connection can be taken for now: %s.", error.strerror)
            self._pause(_REST_SECONDS, self._open)
            return False
        protocol = self._make_protocol()
        protocol.when_lost = self._leave
        self._inside.add(protocol)
        self._post()
        task = self._loop.create_task(self._connect(connection, protocol))
        self._entering.add(task)
        task.add_done_callback(self._entering.discard)
        return True

    async def _connect(self, connection: socket.socket, protocol: BoundedProtocol) -> None:
        try:
            await self._loop.connect_accepted_socket(lambda: protocol, connection)
        except OSError:
            connection.close()
            self._leave(protocol)

    def _leave(self, protocol: BoundedProtocol) -> None:
        self._inside.discard(protocol)
        self._post()

    def _post(self) -> None:
        self._loads.post_connections(None if self._is_closed else len(self._inside))
