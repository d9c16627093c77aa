"""Small PUTs by many accounts on PostgreSQL, to two replicas and to one."""

import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

from bench import load, servers, small
from bench.report import Row, compare, in_turns
from bench.servers import Server
from tests import parts

_ACCOUNTS = 16
_MOST_REQUESTS = 15_000
_numbers = itertools.count()


def run(rounds: int, memory: Path) -> Iterator[Row]:
    """The replicas share a folder for their store. PostgreSQL syncs, to the disk of /tmp."""
    with ExitStack() as stack:
        stack.callback(parts.stop_all)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=memory)))
        url = parts.Postgres(syncs=True).settings()["database_url"]
        stack.enter_context(mock.patch.dict(os.environ, STRONGROOM_DATABASE_URL=url))
        tokens = [servers.set_up(folder, f"bench{number}") for number in range(_ACCOUNTS)]
        both = [stack.enter_context(servers.strongroom(folder, tokens[0])) for _ in range(2)]
        runs = {"two": partial(_put, both, tokens), "one": partial(_put, both[:1], tokens)}
        in_turns(runs, 1)
        rates = in_turns(runs, rounds)
    work = f"PUT 4 KiB files by {_ACCOUNTS} accounts, PostgreSQL, two replicas"
    yield compare(work, rates["two"], "One replica", rates["one"], 1, "a second")


def _put(replicas: Sequence[Server], tokens: Sequence[str]) -> float:
    """Each replica gets an equal share of the connections, and requests of every account."""

    def requests(server: Server) -> list[bytes]:
        each = itertools.cycle([_as_holder_of(server, token) for token in tokens])
        length = f"Content-Length: {len(small.BODY)}"
        names = (f"new-{next(_numbers)}" for _ in range(_MOST_REQUESTS))
        return [load.head(next(each), "PUT", name, length) for name in names]

    def send(server: Server, heads: list[bytes]) -> float:
        connections = small.CONNECTIONS // len(replicas)
        return load.send(server, heads, connections, small.SECONDS, small.BODY).per_second

    with ThreadPoolExecutor() as pool:
        return sum(pool.map(send, replicas, list(map(requests, replicas))))


def _as_holder_of(server: Server, token: str) -> Server:
    return replace(server, credentials=lambda *_: [f"Authorization: Bearer {token}"])
