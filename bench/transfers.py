"""Large files up and down with curl, in one stream and in 16, beside MinIO and rclone."""

import filecmp
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench import servers
from bench.report import Row, against_peers, in_turns
from bench.servers import Server

GIB = 1 << 30
_STREAMS = 16
_WARM_UP_ROUNDS = 2
SETTLE_SECONDS = 2
"""Servers delete in the background, which must not run into another's turn."""


class Run(NamedTuple):
    megabytes: float
    cpu_seconds: float


def run(rounds: int, memory: Path, disk: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=memory) as scratch:
        whole = random_file(Path(scratch, "whole"), GIB)
        part = random_file(Path(scratch, "part"), GIB // _STREAMS)
        for medium, parent in (("tmpfs", memory), ("disk", disk)):
            for source in (whole, part):
                with (
                    tempfile.TemporaryDirectory(dir=parent) as folder,
                    servers.all_three(Path(folder)) as three,
                ):
                    yield from _compare(medium, three, source, rounds)


def random_file(path: Path, size: int) -> Path:
    with path.open("wb") as file:
        for _ in range(size >> 24):
            file.write(os.urandom(1 << 24))
    return path


def measure(
    named: dict[str, Server], source: Path, rounds: int
) -> Iterator[tuple[str, dict[str, list[Run]]]]:
    """For PUT and then GET, each server's runs. As many streams as make 1 GiB move the file."""
    streams = GIB // source.stat().st_size
    kept = [f"kept-{number}" for number in range(streams)]
    for server in named.values():
        _put(server, source, kept)
        for name in kept:
            copy = source.with_name("copy")
            subprocess.run([*server.curl, "-o", copy, f"{server.files}/{name}"], check=True)
            if not filecmp.cmp(source, copy, shallow=False):
                raise RuntimeError(f"{server.files} gave back other bytes.")
            copy.unlink()
    works: dict[str, Callable[[Server], Run]] = {
        "PUT": partial(_put_anew, source, streams),
        "GET": partial(_get, kept),
    }
    for method, work in works.items():
        runs = {name: partial(work, server) for name, server in named.items()}
        in_turns(runs, _WARM_UP_ROUNDS)
        yield method, in_turns(runs, rounds)


def _compare(medium: str, three: dict[str, Server], source: Path, rounds: int) -> Iterator[Row]:
    streams = GIB // source.stat().st_size
    for method, results in measure(three, source, rounds):
        speeds, seconds = (
            {name: [each[field] for each in results[name]] for name in three} for field in (0, 1)
        )
        counts, is_lone_get = medium == "tmpfs", method == "GET" and streams == 1
        what = "1 GiB" if streams == 1 else f"{streams} streams of {1024 // streams} MiB"
        target = 1 if streams > 1 else 1.6 if is_lone_get else 1.1
        yield against_peers(
            f"{method} {what}, {medium}", speeds, "MB/s", target if counts else None
        )
        if counts and streams == 1:
            most = 0.75 if is_lone_get else 1
            yield against_peers(f"{method}: the server's CPU", seconds, "s/GiB", most, at_most=True)


def _put(server: Server, source: Path, names: list[str]) -> Run:
    return _timed(server, [["-T", str(source), f"{server.files}/{name}"] for name in names])


def _put_anew(source: Path, streams: int, server: Server) -> Run:
    names = [f"passing-{number}" for number in range(streams)]
    warm_free_memory(source.with_name("ballast"), GIB)
    result = _put(server, source, names)
    server.delete(*names)
    time.sleep(SETTLE_SECONDS)
    return result


def warm_free_memory(ballast: Path, size: int) -> None:
    """Touch the memory that the upload is about to fill, and free it again.

    A virtual machine hands idle memory back to its host. Faulting that in again takes longer than
    any server's own work, and would hide the difference between them.
    """
    with ballast.open("wb") as file:
        block = bytes(1 << 20)
        for _ in range(size * 5 // 4 >> 20):
            file.write(block)
    ballast.unlink()


def _get(names: list[str], server: Server) -> Run:
    return _timed(server, [[f"{server.files}/{name}"] for name in names])


def _timed(server: Server, transfers: list[list[str]]) -> Run:
    """One curl moves 1 GiB in all. A PUT ends with its reply, which comes after the syncs."""
    command = [*server.curl, "--no-progress-meter", "--parallel", "--parallel-immediate"]
    for transfer in transfers:
        command += ["-o", os.devnull, *transfer]
    cpu_before, began = server.cpu_seconds(), time.perf_counter()
    subprocess.run([*command, "--fail-early"], check=True)
    return Run(GIB / (time.perf_counter() - began) / 1e6, server.cpu_seconds() - cpu_before)
