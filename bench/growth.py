"""A million files beside 100,000: the cost of a request, and the time to start."""

import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from app.maintenance.startup import open_store
from app.runtime.settings import Settings
from bench import load, servers, small
from bench.report import Row, compare, in_turns, within
from bench.servers import Server
from tests import crowd

_FEW, _MANY = 100_000, 1_000_000
_A_FOLDER = 1000
_MOST_START_SECONDS = 2


def run(rounds: int, memory: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=memory) as scratch, ExitStack() as stack:
        folders = {count: Path(scratch, str(count)) for count in (_FEW, _MANY)}
        tokens = {count: servers.set_up(folder) for count, folder in folders.items()}
        paths = {count: _fill(folder, count) for count, folder in folders.items()}
        starts = [_time_start(folders[_MANY], tokens[_MANY]) for _ in range(rounds)]
        work = f"Start to ready, with {_MANY:,} files"
        yield within(work, statistics.median(starts), _MOST_START_SECONDS, "s", starts)

        running = {
            count: stack.enter_context(servers.strongroom(folder, tokens[count], workers=2))
            for count, folder in folders.items()
        }

        def get(count: int, server: Server) -> float:
            chosen = random.sample(paths[count], 30_000)
            load.check(server, chosen[:1], crowd.content(chosen[0]))
            return small.get(chosen, server)

        for method, rate in (("GET", get), ("PUT", lambda _, server: small.put(server))):
            runs = {str(count): partial(rate, count, server) for count, server in running.items()}
            in_turns(runs, 1)
            few, many = ([1000 / r for r in each] for each in in_turns(runs, rounds).values())
            work = f"{method} among {_MANY:,} files"
            yield compare(work, many, f"Among {_FEW:,}", few, 1.2, "ms", at_most=True)


def _fill(folder: Path, count: int) -> list[str]:
    paths = crowd.numbered("crowd", count, count // _A_FOLDER)
    with open_store(Settings(data=folder / "data", master_key_file=folder / "master.key")) as store:
        crowd.add(store, servers.ACCOUNT, paths)
    return paths


def _time_start(folder: Path, token: str) -> float:
    began = time.perf_counter()
    with servers.strongroom(folder, token):
        return time.perf_counter() - began
