"""4 KiB files up and down with wrk, beside MinIO and rclone."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import load, servers
from bench.report import Row, against_peers, compare, in_turns
from bench.servers import Server

BODY = os.urandom(4096)
KEPT = [f"kept-{number}" for number in range(1000)]
CONNECTIONS = 16
SECONDS = 3

_UNIT = "a second"
_MOST_A_SECOND = 15_000
_rounds = itertools.count()


def run(rounds: int, memory: Path, disk: Path) -> Iterator[Row]:
    for medium, parent in (("tmpfs", memory), ("disk", disk)):
        with (
            tempfile.TemporaryDirectory(dir=parent) as folder,
            servers.all_three(Path(folder)) as named,
        ):
            others = {"S3": servers.as_s3, "WebDAV": servers.as_drive} if parent == memory else {}
            named |= {name: through(named["ours"]) for name, through in others.items()}
            for server in named.values():
                load.store(server, KEPT, BODY)
                load.check(server, KEPT, BODY)
            for method, work, target in (("GET", partial(get, KEPT), 1.25), ("PUT", put, 1)):
                runs = {name: partial(work, server) for name, server in named.items()}
                in_turns(runs, 1)
                rates, what = in_turns(runs, rounds), f"{method} 4 KiB files, {medium}"
                yield against_peers(what, rates, _UNIT, target)
                for name in others:
                    yield compare(f"{name} {what}", rates[name], "REST", rates["ours"], 0.8, _UNIT)


def get(names: list[str], server: Server) -> float:
    return load.send(server, load.gets(server, names), CONNECTIONS, SECONDS).per_second


def put(server: Server) -> float:
    """Each makes a new file. Some of them are read back."""
    this = next(_rounds)
    names = [f"new-{this}-{number}" for number in range(SECONDS * _MOST_A_SECOND)]
    done = load.send(server, load.puts(server, names, BODY), CONNECTIONS, SECONDS, BODY)
    load.check(server, names[1 : done.requests // 2 : 97], BODY)  # wrk only looks at the first.
    return done.per_second
