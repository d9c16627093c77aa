"""Many requests, sent by wrk. They are made ready first, so it does the same for each server."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from bench.report import MissingPeerError
from bench.servers import Server

_SCRIPT = Path(__file__).with_name("replay.lua")


class Load(NamedTuple):
    requests: int
    per_second: float
    median_ms: float
    p99_ms: float
    failed: int


def head(server: Server, method: str, name: str, *more: str) -> bytes:
    url = urlsplit(f"{server.files}/{name}")
    query = server.put_query if method == "PUT" else ""
    lines = [f"{method} {url.path}{query} HTTP/1.1", f"Host: {url.netloc}", *more]
    return "\r\n".join([*lines, *server.credentials(method, url.path), "", ""]).encode()


def attempt(
    server: Server, heads: Iterable[bytes], connections: int, seconds: int, body: bytes = b""
) -> Load:
    """The requests go in their order, and again from the first if there is time."""
    if not shutil.which("wrk"):
        raise MissingPeerError("Install wrk.")
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(b"%010d" % len(each) + each for each in (body, *heads))
        file.flush()
        options = ["-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "30"]
        command = ["wrk", *options, "-s", str(_SCRIPT), server.files, "--", file.name]
        count, time, failed, median, p99 = map(int, subprocess.check_output(command).split()[-5:])
    return Load(count, count / time * 1e6, median / 1000, p99 / 1000, failed)


def send(
    server: Server, heads: Iterable[bytes], connections: int, seconds: int, body: bytes = b""
) -> Load:
    load = attempt(server, heads, connections, seconds, body)
    if load.failed or not load.requests:
        raise RuntimeError(f"{load.failed} of {load.requests} requests to {server.files} failed.")
    return load


def gets(server: Server, names: Iterable[str]) -> list[bytes]:
    return [head(server, "GET", name) for name in names]


def puts(server: Server, names: Iterable[str], body: bytes) -> list[bytes]:
    return [head(server, "PUT", name, f"Content-Length: {len(body)}") for name in names]


def store(server: Server, names: Iterable[str], body: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:
        file.write(body)
        file.flush()
        uploads = [word for name in names for word in ("-T", file.name, f"{server.files}/{name}")]
        subprocess.run([*server.curl, *uploads], check=True, stdout=subprocess.DEVNULL)


def check(server: Server, names: list[str], body: bytes, *options: str) -> None:
    urls = [f"{server.files}/{name}" for name in names]
    if subprocess.check_output([*server.curl, *options, *urls]) != body * len(names):
        raise RuntimeError(f"{server.files} gave back other bytes.")
