"""The server's peak memory while 10 GiB go up to disk, and down to a slow reader. Linux only."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench import servers
from bench.report import Row, within
from bench.servers import Server

_BLOCK = 1 << 20
_BLOCKS = 10 * 1024
_TARGET_MIB = 200
_READER_BYTES_PER_SECOND = 100e6
_STALL_SECONDS = 5


def run(disk: Path) -> Iterator[Row]:
    noise = os.urandom(_BLOCK - 8)
    with (
        tempfile.TemporaryDirectory(dir=disk) as folder,
        servers.strongroom(Path(folder)) as server,
    ):
        _upload(server, noise)
        _download_slowly(server, noise)
        peak = server.peak_mib()
    yield within("Peak memory, 10 GiB up and slowly down", peak, _TARGET_MIB, "MiB")


def _upload(server: Server, noise: bytes) -> None:
    command = [*server.curl, "-o", os.devnull, "-T", "-", f"{server.files}/large"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as curl:
        assert curl.stdin is not None
        for number in range(_BLOCKS):
            curl.stdin.write(number.to_bytes(8) + noise)
    if curl.returncode:
        raise RuntimeError("The upload failed.")


def _download_slowly(server: Server, noise: bytes) -> None:
    """Reads far slower than the server can send, and stops dead once in every GiB."""
    with subprocess.Popen([*server.curl, f"{server.files}/large"], stdout=subprocess.PIPE) as curl:
        assert curl.stdout is not None
        for number in range(_BLOCKS):
            if curl.stdout.read(_BLOCK) != number.to_bytes(8) + noise:
                curl.kill()
                raise RuntimeError(f"Block {number} came back wrong.")
            time.sleep(_STALL_SECONDS if number % 1024 == 9 else _BLOCK / _READER_BYTES_PER_SECOND)
