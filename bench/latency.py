"""What must not slow a small read down: the size of its file, or a heavy upload beside it."""

import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import ciphers, load, servers, small, transfers
from bench.report import Row, compare, in_turns, within
from bench.servers import Server
from bench.transfers import GIB

_BLOCK = 1 << 20
_RANGE = 64 << 10
_MOST_P99_MS = 50


def run(rounds: int, memory: Path) -> Iterator[Row]:
    for part in (_ranges, _triple_des):
        with tempfile.TemporaryDirectory(dir=memory) as scratch:
            yield from part(Path(scratch), rounds)


def _ranges(folder: Path, rounds: int) -> Iterator[Row]:
    """Each MiB of a file begins with its number."""
    noise, blocks = os.urandom(_BLOCK - 8), {"10 GiB": 10 * 1024, "1 MiB": 1}

    def read(server: Server, count: int) -> float:
        starts = [random.randrange(count * _BLOCK - _RANGE) for _ in range(20_000)]
        first, skip = divmod(starts[0], _BLOCK)
        expected = b"".join(n.to_bytes(8) + noise for n in (first, first + 1))[skip:][:_RANGE]
        spans = [f"{start}-{start + _RANGE - 1}" for start in starts]
        load.check(server, [str(count)], expected, "--range", spans[0])
        heads = [load.head(server, "GET", str(count), f"Range: bytes={span}") for span in spans]
        return load.send(server, heads, 1, 2).median_ms

    with servers.strongroom(folder, workers=2) as server:
        for count in blocks.values():
            command = [*server.curl, "-o", os.devnull, "-T", "-", f"{server.files}/{count}"]
            with subprocess.Popen(command, stdin=subprocess.PIPE) as curl:
                assert curl.stdin is not None
                curl.stdin.writelines(number.to_bytes(8) + noise for number in range(count))
        times = in_turns({name: partial(read, server, n) for name, n in blocks.items()}, rounds)
    work = "64 KiB range of 10 GiB"
    yield compare(work, times["10 GiB"], "Of 1 MiB", times["1 MiB"], 1.2, "ms", at_most=True)


def _triple_des(folder: Path, rounds: int) -> Iterator[Row]:
    source, token = transfers.random_file(folder / "source", GIB), servers.set_up(folder)

    def upload(server: Server) -> subprocess.Popen[bytes]:
        url = f"{server.files}/legacy?cipher=3des"
        return subprocess.Popen([*server.curl, "-o", os.devnull, "-T", source, url])

    def timed(server: Server) -> float:
        transfers.warm_free_memory(folder / "ballast", transfers.GIB)
        began = time.perf_counter()
        _finish(upload(server))
        speed = GIB / (time.perf_counter() - began) / 1e6
        with source.open("rb") as file:
            load.check(server, ["legacy"], file.read(_BLOCK), "--range", f"0-{_BLOCK - 1}")
        server.delete("legacy")
        return speed

    def beside(server: Server) -> float:
        curl = upload(server)
        p99 = load.send(server, load.gets(server, small.KEPT), 4, 1).p99_ms
        if curl.poll() is not None:
            raise RuntimeError("The upload ended before the reads did. It must be larger.")
        _finish(curl)
        server.delete("legacy")
        return p99

    # One worker, so that the reads can't simply go to the other.
    with servers.strongroom(folder, token) as server:
        load.store(server, small.KEPT, small.BODY)
        speeds = in_turns(
            {"ours": partial(timed, server), "theirs": partial(ciphers.openssl_3des)}, rounds
        )
        waits = [beside(server) for _ in range(rounds)]
    yield compare("PUT 1 GiB with `3des`", speeds["ours"], "OpenSSL", speeds["theirs"], 10)
    work = "GET 4 KiB beside it, 99th percentile"
    yield within(work, statistics.median(waits), _MOST_P99_MS, "ms", waits)


def _finish(curl: subprocess.Popen[bytes]) -> None:
    if curl.wait():
        raise RuntimeError("The upload failed.")
