"""Lets a process that owns boards do its children's jobs, since a port has room for one owner.

They talk over a Unix socket in a private folder, and prove themselves with the key that
`multiprocessing` hands from parent to child.
"""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from multiprocessing import AuthenticationError, current_process
from multiprocessing.connection import Client, Connection, Listener
from typing import Any, cast

from offload.devices.fpga.board import Board, Worker
from offload.devices.fpga.jobs import Job
from offload.devices.fpga.session import Greeting
from offload.errors import DeviceError

_VARIABLE = "_OFFLOAD_BOARD_OWNER"


def board_at(address: str, baud: int) -> Worker:
    owner = os.environ.get(_VARIABLE)
    return _BorrowedBoard(address, owner) if owner else Board(address, baud)


@contextlib.contextmanager
def lending(addresses: Sequence[str], baud: int) -> Iterator[None]:
    """Own these boards on behalf of the processes that are started meanwhile."""
    if not addresses:
        yield
        return
    boards = {address: Board(address, baud) for address in addresses}
    with Listener(family="AF_UNIX", backlog=64, authkey=current_process().authkey) as listener:
        threading.Thread(target=_listen, args=(listener, boards), daemon=True).start()
        os.environ[_VARIABLE] = str(listener.address)
        try:
            yield
        finally:
            del os.environ[_VARIABLE]
            for board in boards.values():
                board.close(for_good=True)


def _listen(listener: Listener, boards: dict[str, Board]) -> None:
    while True:
        try:
            connection = listener.accept()
        except (AuthenticationError, ConnectionError, EOFError):
            continue  # A child died in the handshake.
        except OSError:
            return
        threading.Thread(target=_answer, args=(connection, boards), daemon=True).start()


def _answer(connection: Connection, boards: dict[str, Board]) -> None:
    with connection, contextlib.suppress(OSError, EOFError):
        address, jobs = connection.recv()
        try:
            connection.send(boards[address].greet() if jobs is None else boards[address].run(jobs))
        except DeviceError as error:
            connection.send(error)


class _BorrowedBoard:
    def __init__(self, address: str, owner: str) -> None:
        self.address = address
        self._owner = owner

    def greet(self) -> Greeting:
        return cast("Greeting", self._call(None))

    def run(self, jobs: Sequence[Job]) -> list[bytes]:
        return cast("list[bytes]", self._call(jobs))

    def close(self) -> None:
        """Leave the port open, since other processes may still be using the board."""

    def _call(self, jobs: Sequence[Job] | None) -> Any:
        try:
            with Client(self._owner, authkey=current_process().authkey) as connection:
                connection.send((self.address, jobs))
                answer = connection.recv()
        except (OSError, EOFError):
            raise DeviceError("the process that owns the board does not answer") from None
        if isinstance(answer, DeviceError):
            raise answer
        return answer
