"""What the server and a decoder say to each other, and the limits that they keep.

The server sends the fork server one byte, the index of a decoder, with a socket for the job. On
that socket it sends a `JOB`. The decoder then sends `MESSAGE`s, and the server answers each `READ`
with the bytes.
"""

import enum
import socket
import struct
from typing import get_args

from app.thumbnails.kinds import Decoder

DECODERS: tuple[Decoder, ...] = get_args(Decoder)

JOB = struct.Struct(">QI")
"""The file's length, and the thumbnail's size."""
MESSAGE = struct.Struct(">BQI")
"""A `Message`, an offset and a length."""

MOST_MEMORY = 1536 << 20
"""Of address space. The libraries take about a quarter."""
MOST_CPU_SECONDS = 20
MOST_SECONDS = 60
MOST_PIXELS = 250_000_000
LONGEST_READ = 4 << 20
LONGEST_THUMBNAIL = 8 << 20
MOST_READ: dict[Decoder, int] = {
    "image": 2 << 30,
    "raw": 128 << 20,
    "pdf": 128 << 20,
    "video": 128 << 20,
}


class Message(enum.IntEnum):
    CONFINED = 1
    """The first. A decoder that ends before it says nothing about the picture."""
    READ = 2
    THUMBNAIL = 3
    """Its bytes follow."""
    UNREADABLE = 4


def receive(channel: socket.socket, size: int) -> bytearray:
    """Exactly so many bytes, or `EOFError`."""
    data = bytearray(size)
    receive_into(channel, memoryview(data))
    return data


def receive_into(channel: socket.socket, rest: memoryview) -> None:
    while rest:
        if not (count := channel.recv_into(rest)):
            raise EOFError
        rest = rest[count:]
