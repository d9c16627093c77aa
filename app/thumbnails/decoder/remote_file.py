"""The picture as a file. Its bytes come from the server, and only those that are read."""

import io
import os
import socket
from typing import TYPE_CHECKING

from app.thumbnails import protocol
from app.thumbnails.protocol import MESSAGE, Message

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_BUFFER = 256 << 10


class RemoteFile(io.RawIOBase):
    def __init__(self, channel: socket.socket, length: int) -> None:
        self.length = length
        self._channel = channel
        self._position = 0
        self._patches: dict[int, int] = {}

    def patch(self, start: int, data: bytes) -> None:
        """Later reads give these few bytes in place of the file's own."""
        self._patches.update(enumerate(data, start))

    def buffered(self) -> io.BufferedReader:
        """For a library that reads a little at a time."""
        return io.BufferedReader(self, _BUFFER)

    def read_range(self, start: int, stop: int) -> bytearray:
        data = bytearray(max(min(stop, self.length) - start, 0))
        self.seek(start)
        self.readinto(data)
        return data

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        base = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.length}[whence]
        self._position = max(base + offset, 0)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")[: max(self.length - self._position, 0)]
        for start in range(0, len(view), protocol.LONGEST_READ):
            part = view[start : start + protocol.LONGEST_READ]
            self._channel.sendall(MESSAGE.pack(Message.READ, self._position, len(part)))
            protocol.receive_into(self._channel, part)
            for at, byte in self._patches.items():
                if 0 <= at - self._position < len(part):
                    part[at - self._position] = byte
            self._position += len(part)
        return len(view)
