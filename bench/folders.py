"""Listing and searching 100,000 files with curl, beside `ls` and `find` on as many plain ones.

Each first page and each search meets a server that has just started, and so has opened no name. The
system's page cache is warm, for the peers too.
"""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from app.maintenance.startup import open_store
from app.runtime.settings import Settings
from bench import servers
from bench.report import Row, in_turns
from bench.servers import Server
from tests import crowd

_COUNT = 100_000
_SUBFOLDERS = 5000
_PAGE = 1000
_FIRST_MS = 1000
_LATER_MS = 100
_LS_FLAGS = {"name": "-l", "size": "-lS", "modified": "-lt"}
_WANTED = "ILE-099"
"""It is in the last 1,000 names, so a search looks at every name and fills a page."""

_Start = Callable[[], AbstractContextManager[Server]]


def run(rounds: int, disk: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=disk) as scratch:
        folder = Path(scratch)
        start = partial(servers.strongroom, folder, servers.set_up(folder))
        _fill(folder)
        for sort, flags in _LS_FLAGS.items():
            work, route = f"First page of {_COUNT:,} files, by {sort}", f"folders/one?sort={sort}"
            yield _first(work, start, route, ["ls", flags, str(folder / "one")], rounds)
        yield from _later(start, rounds)
        for top, where in (("one", "one folder"), ("many", f"{_SUBFOLDERS:,} folders")):
            work, route = f"Search of {_COUNT:,} names in {where}", f"search?path={top}&q={_WANTED}"
            peer = ["find", str(folder / top), "-iname", f"*{_WANTED}*"]
            yield _first(work, start, route, peer, rounds)


def _fill(folder: Path) -> None:
    settings = Settings(data=folder / "data", master_key_file=folder / "master.key")
    for paths in (crowd.numbered("one", _COUNT), crowd.numbered("many", _COUNT, _SUBFOLDERS)):
        with open_store(settings) as store:
            crowd.add(store, servers.ACCOUNT, paths)
        for path in paths:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(crowd.content(path))


def _first(work: str, start: _Start, route: str, peer: list[str], rounds: int) -> Row:
    def ours() -> float:
        with start() as server:
            return _get(server, route)[0]

    def theirs() -> float:
        began = time.perf_counter()
        subprocess.run(peer, stdout=subprocess.DEVNULL, check=True)
        return (time.perf_counter() - began) * 1000

    times = in_turns({"ours": ours, "theirs": theirs}, rounds)
    ratios = [b / a for a, b in zip(times["ours"], times["theirs"], strict=True)]
    flag = next(word for word in peer if word.startswith("-"))
    return _row(
        work,
        times["ours"],
        _FIRST_MS,
        f"{peer[0]} {flag}: {statistics.median(times['theirs']):,.0f} ms",
        f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
    )


def _later(start: _Start, rounds: int) -> Iterator[Row]:
    with start() as server:
        for sort in _LS_FLAGS:
            route = f"folders/one?sort={sort}"
            times, page = [], _get(server, route)[1]
            while page["next_cursor"]:
                took, page = _get(server, f"{route}&cursor={page['next_cursor']}")
                times.append(took)
            yield _row(f"Later pages of {_PAGE:,}, by {sort}", times, _LATER_MS)
        times = []
        for number in range(rounds):
            put = ["-X", "PUT", "-d", "x", f"{server.files}/one/new-{number}"]
            subprocess.run([*server.curl, *put], stdout=subprocess.DEVNULL, check=True)
            times.append(_get(server, "folders/one")[0])
        yield _row("A page by name, just after a file was added", times, _FIRST_MS)


def _get(server: Server, route: str) -> tuple[float, dict[str, Any]]:
    """A full page, and the milliseconds that it took."""
    url = server.files.removesuffix("files") + route
    output = subprocess.check_output([*server.curl, "-w", r"\n%{time_total}", url])
    body, _, seconds = output.rpartition(b"\n")
    page = json.loads(body)
    if len(page["items"]) != _PAGE:
        raise RuntimeError(f"{route} gave {len(page['items'])} items.")
    return float(seconds) * 1000, page


def _row(work: str, times: list[float], target: int, peer: str = "", ratio: str = "") -> Row:
    """As in the other parts, a ratio is of speeds: over 1, we are the faster."""
    median = statistics.median(times)
    ours = f"{median:,.0f} ms ({min(times):,.0f} to {max(times):,.0f})"
    return Row(work, ours, peer, ratio, f"Under {target:,} ms", median < target)
