"""PUT and GET of 1 GiB with curl, beside MinIO."""

import filecmp
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import servers
from bench.report import Row, compare, in_turns
from bench.servers import Server

_SIZE = 1 << 30
_WARM_UP_ROUNDS = 2
_SETTLE_SECONDS = 2
"""Both servers delete in the background, which must not run into the other's turn."""


def run(rounds: int, memory: Path, disk: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=memory) as scratch:
        source = Path(scratch, "source")
        with source.open("wb") as file:
            for _ in range(_SIZE >> 24):
                file.write(os.urandom(1 << 24))
        for medium, parent in (("tmpfs", memory), ("disk", disk)):
            with (
                tempfile.TemporaryDirectory(dir=parent) as folder,
                servers.strongroom(Path(folder)) as ours,
                servers.minio(Path(folder)) as peer,
            ):
                yield from _compare(medium, ours, peer, source, rounds)


def _compare(medium: str, ours: Server, peer: Server, source: Path, rounds: int) -> Iterator[Row]:
    for server in (ours, peer):
        _put(server, source, "kept")
        copy = source.with_name("copy")
        subprocess.run([*server.curl, "-o", copy, f"{server.files}/kept"], check=True)
        if not filecmp.cmp(source, copy, shallow=False):
            raise RuntimeError(f"{server.files} gave back other bytes.")
        copy.unlink()
    for method, work, target in (("PUT", partial(_put_anew, source), 0.8), ("GET", _get, 1)):
        runs = {"ours": partial(work, ours), "peer": partial(work, peer)}
        in_turns(runs, _WARM_UP_ROUNDS)
        speeds = in_turns(runs, rounds)
        yield compare(f"{method} 1 GiB, {medium}", speeds["ours"], "MinIO", speeds["peer"], target)


def _put(server: Server, source: Path, name: str) -> float:
    return _timed(server, "-T", str(source), f"{server.files}/{name}")


def _put_anew(source: Path, server: Server) -> float:
    _warm_free_memory(source.with_name("ballast"))
    speed = _put(server, source, "passing")
    server.delete("passing")
    time.sleep(_SETTLE_SECONDS)
    return speed


def _warm_free_memory(ballast: Path) -> None:
    """Touch the memory that the upload is about to fill, and free it again.

    A virtual machine hands idle memory back to its host. Faulting that in again takes longer than
    either server's own work, and would hide the difference between them.
    """
    with ballast.open("wb") as file:
        block = bytes(1 << 20)
        for _ in range(_SIZE * 5 // 4 >> 20):
            file.write(block)
    ballast.unlink()


def _get(server: Server) -> float:
    return _timed(server, f"{server.files}/kept")


def _timed(server: Server, *arguments: str) -> float:
    """From the connection to the end of the reply, which for a PUT comes after the syncs."""
    command = [*server.curl, "-o", os.devnull, "-w", "%{time_total}", *arguments]
    return _SIZE / float(subprocess.check_output(command)) / 1e6
