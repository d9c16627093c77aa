"""The server's side of a decoder. It believes nothing that a decoder sends. Its calls wait."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from app.runtime.errors import UnavailableError
from app.thumbnails import protocol
from app.thumbnails.kinds import Decoder
from app.thumbnails.protocol import MESSAGE, Message

ReadRange = Callable[[int, int], Iterable[bytes | memoryview]]

_ENVIRONMENT = {
    "MALLOC_ARENA_MAX": "1",  # Each further arena takes 64 MiB of the address space.
    "OPENBLAS_NUM_THREADS": "1",  # Else NumPy starts threads, which a fork doesn't survive.
    "OMP_NUM_THREADS": "1",
    "VIPS_CONCURRENCY": "1",
    "VIPS_DISC_THRESHOLD": "100g",
}


class UnreadableError(Exception):
    """The decoder says that the file is no picture that it can read."""


class DecoderLostError(Exception):
    """The decoder crashed, broke a limit or said something that makes no sense."""


class Job(NamedTuple):
    decoder: Decoder
    length: int
    size: int


def media_type(thumbnail: bytes) -> str | None:
    if thumbnail.startswith(b"\xff\xd8\xff"):
        return "image/jpeg"
    return "image/webp" if thumbnail[:4] + thumbnail[8:12] == b"RIFFWEBP" else None


class Decoders:
    """Starts the fork server at first use, and again if it has ended."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._is_closed = False

    def decode(self, job: Job, read: ReadRange) -> bytes:
        with self._begin(job) as channel:
            return _serve(channel, job, read)

    def close(self) -> None:
        """End the decoders, so that no thread waits for one."""
        with self._lock:
            self._is_closed = True
            self._stop()

    @property
    def is_closed(self) -> bool:
        return self._is_closed

    def _begin(self, job: Job) -> socket.socket:
        ours, theirs = socket.socketpair()
        try:
            with theirs, self._lock:
                choice = bytes([protocol.DECODERS.index(job.decoder)])
                socket.send_fds(self._control(), [choice], [theirs.fileno()])
            ours.settimeout(protocol.MOST_SECONDS)
            ours.sendall(protocol.JOB.pack(job.length, job.size))
            protocol.receive(ours, MESSAGE.size)
        except (OSError, EOFError) as error:
            ours.close()
            reason = f"No decoder started: {error!r}"
            raise UnavailableError("Thumbnails can't be made just now.", reason) from None
        return ours

    def _control(self) -> socket.socket:
        if self._is_closed:
            raise ConnectionError("The server is stopping.")
        if self._running is None or self._running[0].poll() is not None:
            self._stop()
            ours, theirs = socket.socketpair()
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "app.thumbnails.decoder"],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    cwd="/",
                    env=_ENVIRONMENT | {"PYTHONPATH": _import_path()},
                    start_new_session=True,
                )
            self._running = process, ours
        return self._running[1]

    def _stop(self) -> None:
        if self._running is not None:
            (process, control), self._running = self._running, None
            control.close()
            process.wait()


def _import_path() -> str:
    return os.pathsep.join(map(os.path.abspath, sys.path))


def _serve(channel: socket.socket, job: Job, read: ReadRange) -> bytes:
    deadline, left = time.monotonic() + protocol.MOST_SECONDS, protocol.MOST_READ[job.decoder]
    while time.monotonic() < deadline:
        message, offset, length = MESSAGE.unpack(_receive(channel, MESSAGE.size))
        if message == Message.UNREADABLE:
            raise UnreadableError
        if message == Message.THUMBNAIL and length <= protocol.LONGEST_THUMBNAIL:
            if media_type(thumbnail := bytes(_receive(channel, length))):
                return thumbnail
            break
        is_in_file = 0 < length <= min(protocol.LONGEST_READ, job.length - offset)
        if message != Message.READ or not is_in_file:
            break
        if (left := left - length) < 0:
            raise UnreadableError
        for chunk in read(offset, offset + length):
            with contextlib.suppress(OSError):  # The next message tells that it has gone.
                channel.sendall(chunk)
    raise DecoderLostError


def _receive(channel: socket.socket, size: int) -> bytearray:
    try:
        return protocol.receive(channel, size)
    except (OSError, EOFError):
        raise DecoderLostError from None
