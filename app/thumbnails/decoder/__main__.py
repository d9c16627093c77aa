"""The fork server. It loads the libraries once, and forks a decoder for each picture.

It never sees a picture itself, so a decoder that a hostile file has taken over meets no other. Its
standard input is the socket that jobs come by, and it ends when that does.
"""

import contextlib
import importlib
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from app.thumbnails import protocol
from app.thumbnails.decoder import sandbox
from app.thumbnails.decoder.remote_file import RemoteFile
from app.thumbnails.protocol import MESSAGE, Message

Render = Callable[[RemoteFile, int], bytes]


def serve(control: socket.socket) -> None:
    deadlines: dict[int, float] = {}
    try:
        while True:
            if select.select([control], [], [], 1 if deadlines else None)[0]:
                choice, descriptors, _, _ = socket.recv_fds(control, 1, 1)
                if not choice:
                    return
                with socket.socket(fileno=descriptors[0]) as channel:
                    name = f"{__package__}.{protocol.DECODERS[choice[0]]}"
                    render = importlib.import_module(name).render
                    if not (pid := os.fork()):
                        _run(channel, render)
                deadlines[pid] = time.monotonic() + protocol.MOST_SECONDS
            for pid, deadline in list(deadlines.items()):
                if os.waitpid(pid, os.WNOHANG)[0]:
                    del deadlines[pid]
                elif deadline < time.monotonic():
                    os.kill(pid, signal.SIGKILL)
    finally:
        for pid in deadlines:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _run(channel: socket.socket, render: Render) -> NoReturn:
    try:
        try:
            sandbox.enter(channel.fileno())
        except OSError as error:
            print(f"A decoder can't be confined, and so none runs: {error}", file=sys.stderr)
            raise
        os.close(sys.stderr.fileno())  # A library's warnings may quote the picture.
        length, size = protocol.JOB.unpack(protocol.receive(channel, protocol.JOB.size))
        channel.sendall(MESSAGE.pack(Message.CONFINED, 0, 0))
        reply = MESSAGE.pack(Message.UNREADABLE, 0, 0)
        with contextlib.suppress(Exception):
            thumbnail = render(RemoteFile(channel, length), size)
            reply = MESSAGE.pack(Message.THUMBNAIL, 0, len(thumbnail)) + thumbnail
        channel.sendall(reply)
    finally:
        os._exit(0)


if __name__ == "__main__":
    serve(socket.socket(fileno=sys.stdin.fileno()))
