"""`make bench`: prints a Markdown table, and exits non-zero if a target is missed or not run."""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import (
    ciphers,
    crowds,
    drive,
    folders,
    growth,
    keys,
    latency,
    memory,
    migration,
    neighbours,
    pairs,
    photos,
    plot,
    replicas,
    rewind,
    s3,
    scheduling,
    small,
    transfers,
    trees,
    twin,
)
from bench.report import HEADING, MissingPeerError, Row

_PARTS: dict[str, Callable[[argparse.Namespace], Iterator[Row]]] = {
    "transfers": lambda o: transfers.run(o.rounds, o.tmpfs, o.disk),
    "small": lambda o: small.run(o.rounds, o.tmpfs, o.disk),
    "trees": lambda o: trees.run(o.rounds, o.tmpfs),
    "replicas": lambda o: replicas.run(o.rounds, o.tmpfs),
    "drive": lambda o: drive.run(o.rounds, o.tmpfs),
    "s3": lambda o: s3.run(o.rounds, o.tmpfs),
    "keys": lambda o: keys.run(o.disk),
    "latency": lambda o: latency.run(o.rounds, o.tmpfs),
    "crowds": lambda o: crowds.run(o.tmpfs),
    "growth": lambda o: growth.run(o.rounds, o.tmpfs),
    "neighbours": lambda o: neighbours.run(o.disk, o.workers),
    "migration": lambda o: migration.run(o.disk, o.database_url),
    "memory": lambda o: memory.run(o.disk),
    "ciphers": lambda o: ciphers.run(o.rounds),
    "pairs": lambda o: pairs.run(o.rounds, o.tmpfs),
    "folders": lambda o: folders.run(o.rounds, o.disk),
    "photos": lambda o: photos.run(o.rounds, o.disk),
    "rewind": lambda o: rewind.run(o.rounds, o.disk),
    "scheduling": lambda o: scheduling.run(o.rounds),
    "twin": lambda o: twin.run(o.rounds),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(_PARTS))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--tmpfs", type=Path, default=Path("/dev/shm"), help="needs 11 GiB")
    parser.add_argument("--disk", type=Path, default=Path("build").absolute(), help="needs 11 GiB")
    parser.add_argument("--workers", type=int, default=1, help="for `neighbours`")
    parser.add_argument("--database-url", help="an empty PostgreSQL database, for `migration`")
    parser.add_argument("--plot", type=Path, default=Path("build/performance.svg"))
    options = parser.parse_args()
    options.disk.mkdir(exist_ok=True)
    if unknown := set(options.parts) - set(_PARTS):
        parser.error(f"unknown part: {', '.join(unknown)}")

    rows, all_ran = [], True
    print(HEADING, flush=True)
    for name in options.parts or _PARTS:
        try:
            for row in _PARTS[name](options):
                print(row, flush=True)
                rows.append(row)
        except MissingPeerError as error:
            print(f"Not run: {name}. {error}", file=sys.stderr)
            all_ran = False
    options.plot.write_text(plot.draw(rows))
    missed = [row for row in rows if not row.met]
    for row in missed:
        print(row.describe_miss(), file=sys.stderr)
    return 0 if all_ran and not missed else 1


sys.exit(main())
