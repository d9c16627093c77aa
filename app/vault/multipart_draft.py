"""Sends an object to a bucket in parts, as it is written.

A part is large, and a slow client takes long to fill one. So parts wait in nameless files, which
hold only what is already encrypted, and just a few in the whole process are in memory at a time.
"""

import queue
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import IO, Literal

from app.runtime.errors import TooLargeError, UnavailableError
from app.vault import durable

_SMALLEST_PART = 16 << 20
_MOST_PARTS = 10_000
"""S3's limit."""
_IN_MEMORY = threading.BoundedSemaphore(4)


class _AbandonedError(Exception):
    pass


class MultipartDraft:
    def __init__(
        self,
        folder: Path,
        expected_size: int,
        send_whole: Callable[[bytes], None],
        send_parts: Callable[[Iterator[bytes], int], None],
    ) -> None:
        self._folder = folder
        self._part_size = max(_SMALLEST_PART, expected_size // (_MOST_PARTS - 100))
        self._send_whole = send_whole
        self._send_parts = send_parts
        self._filling = self._new_part()
        self._parts = 0
        self._waiting: queue.Queue[IO[bytes] | Literal["commit", "abandon"]] = queue.Queue()
        self._sender: threading.Thread | None = None
        self._idle = threading.Semaphore()
        self._failure: BaseException | None = None

    def write(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        while view:
            if self._filling.tell() == self._part_size:
                self._hand_over()
                self._filling = self._new_part()
            with durable.reporting_full_disk():
                view = view[self._filling.write(view[: self._part_size - self._filling.tell()]) :]

    def commit(self) -> None:
        if self._sender is None:
            with _IN_MEMORY:
                self._send_whole(_contents(self._filling))
            return
        self._hand_over()
        self._waiting.put("commit")
        self._sender.join()
        if self._failure is not None:
            raise self._failure

    def abandon(self) -> None:
        self._waiting.put("abandon")
        if self._sender is not None:
            self._sender.join()
        self._filling.close()

    def _new_part(self) -> IO[bytes]:
        try:
            return tempfile.TemporaryFile(dir=self._folder, buffering=0)
        except OSError as error:
            durable.raise_if_full(error)
            raise UnavailableError("The data folder can't be used.", str(error)) from error

    def _hand_over(self) -> None:
        """Queue the full part for the sending thread, once the part before it has been sent."""
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise TooLargeError("An upload this large must declare its length, or use tus.")
        if self._failure is None:
            self._idle.acquire()
        if self._failure is not None:
            raise self._failure
        self._waiting.put(self._filling)
        if self._sender is None:
            self._sender = threading.Thread(target=self._send, name="parts", daemon=True)
            self._sender.start()

    def _send(self) -> None:
        parts = self._each_part()
        try:
            self._send_parts(parts, self._part_size)
        except BaseException as error:
            self._failure = error
        finally:
            parts.close()
            self._idle.release()

    def _each_part(self) -> Generator[bytes, None, None]:
        while not isinstance(part := self._waiting.get(), str):
            with _IN_MEMORY:
                yield _contents(part)
                yield b""  # obstore takes this only once the part has gone.
            self._idle.release()
        if part == "abandon":
            raise _AbandonedError  # obstore then aborts the upload.


def _contents(part: IO[bytes]) -> bytes:
    with part:
        part.seek(0)
        return part.read()
