"""Rewinding a folder whose files were all overwritten and renamed, as ransomware does."""

import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx

from bench import servers
from bench.report import Row, within

_FILES, _FOLDERS = 1000, 10
_MOST_SECONDS = 10


def run(rounds: int, disk: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=disk) as scratch:
        token = servers.set_up(Path(scratch))
        with servers.strongroom(Path(scratch), token) as server:
            root, headers = server.files.removesuffix("files"), {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=root, headers=headers, timeout=None, trust_env=False) as api:
                seconds = [_round(api, f"round {number}") for number in range(rounds)]
    work = f"Rewind of {_FILES:,} overwritten and renamed files, the slowest round"
    yield within(work, max(seconds), _MOST_SECONDS, "s", seconds)


def _round(api: httpx.Client, top: str) -> float:
    paths = [f"{top}/{number % _FOLDERS}/{number}.jpg" for number in range(_FILES)]
    with ThreadPoolExecutor(8) as pool:
        good = list(pool.map(partial(_put, api), paths))
        moment = api.get("activity", params={"path": top}).json()["items"][0]["ended_at"]
        list(pool.map(partial(_spoil, api), paths))
        began = time.perf_counter()
        api.post("rewind", json={"path": top, "to": moment}).raise_for_status()
        seconds = time.perf_counter() - began
        if list(pool.map(lambda path: api.get(f"files/{path}").content, paths)) != good:
            raise RuntimeError("The rewind did not bring every file back.")
    return seconds


def _put(api: httpx.Client, path: str) -> bytes:
    api.put(f"files/{path}", content=(content := os.urandom(4096))).raise_for_status()
    return content


def _spoil(api: httpx.Client, path: str) -> None:
    _put(api, path)
    api.post("move", json={"from": path, "to": f"{path}.locked"}).raise_for_status()
