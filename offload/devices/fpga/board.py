"""One board on its port: jobs in, results out, with time-outs and retries.

Each call is a session of its own, from a greeting to a wipe. So nothing has to survive between
calls, a board that was reset or reflashed meanwhile is noticed, and an idle board holds no key.
"""

import contextlib
import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from offload.devices.fpga.jobs import SELF_TEST, Job
from offload.devices.fpga.packets import FILLER, Decoder, Kind, LinkError, Packet
from offload.devices.fpga.port import Port
from offload.devices.fpga.session import LEAST_WINDOW, Greeting, Session
from offload.devices.fpga.terminals import PortError, refuse_others_terminals
from offload.errors import DeviceError
from offload.suites import BY_NUMBER

log = logging.getLogger("offload")

_ATTEMPTS = 3
"""Sessions in a row that may fail without finishing a job."""
_BACKLOG_BITS = 10 * 18 * 1024
"""The most that is ever ahead of a packet on the line: a window, and the filler."""


class NoAnswerError(LinkError):
    """No greeting came."""


class Worker(Protocol):
    """A board, in this process or another."""

    address: str

    def greet(self) -> Greeting: ...
    def run(self, jobs: Sequence[Job]) -> list[bytes]: ...
    def close(self) -> None: ...


class Board:
    def __init__(self, address: str, baud: int, patience: float = 1) -> None:
        self.address = address
        self.baud = baud
        self.retries = 0
        self._silence = patience + _BACKLOG_BITS / baud
        self._port: Port | None = None
        self._opened_before = False
        self._decoder = Decoder()
        self._lock = threading.Lock()
        self._closing = self._closed_for_good = False

    def greet(self) -> Greeting:
        """Open the port if need be, and ask the board what it is."""
        with self._held() as port:
            try:
                return self._greet(port)
            except LinkError:  # A board that has just started misses the first bytes.
                pass
            try:
                return self._greet(port)
            except LinkError as error:
                raise NoAnswerError(
                    f"no greeting came at {self.baud:,} baud ({error}). "
                    "Is the bitstream loaded, and built for that rate?"
                ) from None

    def run(self, jobs: Sequence[Job]) -> list[bytes]:
        with self._held() as port:
            results: list[bytes] = []
            failures = 0
            while True:
                before = len(results)
                try:
                    self._attempt(port, jobs[before:], results, careful=failures > 0)
                except LinkError as error:
                    failures = 1 if len(results) > before else failures + 1
                    if failures == _ATTEMPTS:
                        raise
                    self.retries += 1
                    log.warning("Trying board %s again: %s", self.address, error)
                else:
                    return results

    def close(self, *, for_good: bool = False) -> None:
        """Cut short any call, and let go of the port. The next call may open it again."""
        self._closing = True
        self._closed_for_good |= for_good
        with self._lock:
            self._closing = False
            self._drop_port()

    @contextlib.contextmanager
    def _held(self) -> Iterator[Port]:
        with self._lock:
            try:
                if self._closed_for_good:
                    raise PortError("its owner is stopping")
                self._port = self._port or self._open()
                yield self._port
            except BaseException as error:
                if self._port and not isinstance(error, PortError | NoAnswerError):
                    with contextlib.suppress(DeviceError):
                        self._wipe(self._port, FILLER)
                self._drop_port()
                if isinstance(error, DeviceError):
                    error.args = (f"{self.address}: {error}",)
                raise

    def _open(self) -> Port:
        refuse_others_terminals(self.address, again=self._opened_before)
        port = Port(self.address, self.baud, 2 * self._silence)
        self._opened_before = True
        return port

    def _drop_port(self) -> None:
        if self._port is not None:
            self._port.close()
        self._port, self._decoder = None, Decoder()

    def _attempt(
        self, port: Port, jobs: Sequence[Job], results: list[bytes], *, careful: bool
    ) -> None:
        greeting = self._hello(port, FILLER if careful else b"")
        if greeting.was_reset:
            log.warning("Board %s has been reset.", self.address)
        for unit in {job.unit for job in jobs} - {SELF_TEST}:
            if BY_NUMBER[unit].name not in greeting.suites:
                raise DeviceError(f"its bitstream has no {BY_NUMBER[unit].name}")
        # If the host fell behind, a smaller window will fit the system's own buffer.
        session = Session(jobs, LEAST_WINDOW if careful else greeting.window)
        try:
            while not session.finished:
                if self._closing:
                    raise DeviceError("it is being closed")
                port.send(session.to_send())
                session.receive(self._await(port, self._decoder.take))
        finally:
            results += session.results
        self._wipe(port)

    def _hello(self, port: Port, filler: bytes) -> Greeting:
        return Greeting.parse(self._ask(port, filler, Kind.HELLO, Kind.GREETING).payload)

    def _greet(self, port: Port) -> Greeting:
        greeting = self._hello(port, FILLER)
        self._wipe(port)
        return greeting

    def _wipe(self, port: Port, filler: bytes = b"") -> None:
        self._ask(port, filler, Kind.WIPE, Kind.WIPED)

    def _ask(self, port: Port, filler: bytes, question: Kind, answer: Kind) -> Packet:
        token = secrets.randbits(16)
        port.send(filler + bytes(Packet(question, 0, token)))
        return self._await(port, lambda: self._decoder.hunt(answer, token))

    def _await(self, port: Port, take: Callable[[], Packet | None]) -> Packet:
        deadline, heard, late = time.monotonic() + self._silence, 0, False
        while (packet := take()) is None:
            if late:
                raise LinkError(f"{heard} bytes made no packet" if heard else "the board is silent")
            # Read once more after the deadline, since this process may itself have been paused.
            late = time.monotonic() > deadline
            data = port.receive(self._decoder.needed)
            self._decoder.feed(data)
            heard += len(data)
        return packet
