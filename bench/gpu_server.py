"""The server's CPU seconds for each GiB of 3-DES, with a real GPU and without it."""

import filecmp
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import servers
from bench.report import HEADING, Row, compare, in_turns
from bench.servers import Server
from bench.transfers import GIB

_AIM = 0.5
_KINDS = ("gpu", "cpu")
_ROUNDS, _SIZE = 5, GIB // 2


def measure(server: Server, folder: Path, rounds: int, size: int) -> Iterator[Row]:
    source, copy = folder / "source", folder / "copy"
    source.write_bytes(os.urandom(size))
    _require_gpu(server)
    for kind in _KINDS:  # This also wakes the GPU, whose self-test is no part of a transfer.
        _put(server, source, kind)
        _get(server, kind, copy)
        if not filecmp.cmp(source, copy, shallow=False):
            raise RuntimeError(f"The {kind} gave back other bytes.")
    for method, work in (("PUT", partial(_put, server, source)), ("GET", partial(_get, server))):
        spent = in_turns({kind: partial(work, kind) for kind in _KINDS}, rounds)
        ours, alone = ([each * GIB / size for each in spent[kind]] for kind in _KINDS)
        title = f"{method} with `3des` on the GPU: the server's CPU"
        yield compare(title, ours, "CPU alone", alone, _AIM, "s/GiB", at_most=True)
    _require_gpu(server)


def _require_gpu(server: Server) -> None:
    """A GPU that has failed would leave its work to the CPU, and spoil the figure."""
    url = server.files.removesuffix("files") + "devices"
    while True:
        devices = json.loads(subprocess.check_output([*server.curl, url]))
        gpu = next(each for each in devices if each["kind"] == "gpu")
        if gpu["state"] in ("ready", "standby"):
            return
        if gpu["state"] != "testing":
            raise RuntimeError(f"The GPU is {gpu['state']}: {gpu['detail']}")


def _put(server: Server, source: Path, kind: str) -> float:
    before = server.cpu_seconds()
    url = f"{server.files}/{kind}?device={kind}&cipher=3des"
    reply = json.loads(subprocess.check_output([*server.curl, "-T", source, url]))
    spent = server.cpu_seconds() - before
    if reply["devices"][kind] != source.stat().st_size:
        raise RuntimeError(f"The {kind} did not do all the work: {reply['devices']}.")
    return spent


def _get(server: Server, kind: str, target: Path = Path(os.devnull)) -> float:
    before = server.cpu_seconds()
    subprocess.run([*server.curl, "-o", target, f"{server.files}/{kind}?device={kind}"], check=True)
    return server.cpu_seconds() - before


def main() -> None:
    """A missed aim is reported, but is no failure: the check is of the bytes."""
    print(f"\n{HEADING}")
    with tempfile.TemporaryDirectory() as folder, servers.strongroom(Path(folder)) as server:
        for row in measure(server, Path(folder), _ROUNDS, _SIZE):
            print(row if row.met else f"{row}\n{row.describe_miss()}", flush=True)


if __name__ == "__main__":
    main()
