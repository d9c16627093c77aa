"""The streams that `put` stores under one name: standard input, or the output of a command."""

import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, cast

from app.client import streams
from app.client.errors import ClientError

Read = Callable[[int], bytes]
"""Gives no bytes only at the end of a stream that is whole."""

_SECONDS_TO_END = 5


@contextmanager
def standard_input() -> Iterator[Read]:
    with streams.reading(streams.STANDARD, "", quiet=True) as stream:
        yield stream.read


@contextmanager
def output_of(command: list[str]) -> Iterator[Read]:
    """Run the command, with no shell. Its output ends only once it has exited with status 0."""
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0)
    except OSError as error:
        raise ClientError("command_failed", f"Can't run it: {error.strerror}.") from None
    output = cast("IO[bytes]", process.stdout)

    def read(size: int) -> bytes:
        data = output.read(size)
        if not data and (status := process.wait()):
            how = f"exited with {status}" if status > 0 else f"ended: {signal.strsignal(-status)}"
            raise ClientError("command_failed", f"It {how}. Nothing was stored.")
        return data

    with process:
        try:
            yield read
        finally:
            output.close()
            process.terminate()
            try:
                process.wait(_SECONDS_TO_END)
            except subprocess.TimeoutExpired:
                process.kill()
