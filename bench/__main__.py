"""`make bench`: prints a Markdown table, and exits non-zero if a target is missed or not run."""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import ciphers, folders, memory, scheduling, transfers
from bench.report import HEADING, MissingPeerError, Row


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help="ciphers, transfers, scheduling, memory or folders"
    )
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--tmpfs", type=Path, default=Path("/dev/shm"), help="needs 5 GiB")
    parser.add_argument("--disk", type=Path, default=Path("build"), help="needs 11 GiB")
    options = parser.parse_args()
    options.disk.mkdir(exist_ok=True)
    parts: dict[str, Callable[[], Iterator[Row]]] = {
        "ciphers": lambda: ciphers.run(options.rounds),
        "transfers": lambda: transfers.run(options.rounds, options.tmpfs, options.disk.absolute()),
        "scheduling": lambda: scheduling.run(options.rounds),
        "memory": lambda: memory.run(options.disk.absolute()),
        "folders": lambda: folders.run(options.rounds, options.disk.absolute()),
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(unknown)}")

    all_met = True
    print(HEADING, flush=True)
    for name in options.parts or parts:
        try:
            for row in parts[name]():
                print(row, flush=True)
                all_met &= row.met
        except MissingPeerError as error:
            print(f"Not run: {name}. {error}", file=sys.stderr)
            all_met = False
    return 0 if all_met else 1


sys.exit(main())
