"""Derive Boolean circuits for the DES S-boxes from the tables of FIPS 46-3.

    python -m tools.des search [--ternary] [--rounds N] [--seed N] [--box N]...
    python -m tools.des emit

`search` keeps the smallest circuit known for each box in circuits.txt, in no
particular language. With --ternary, it does the same for gates of three inputs, in
ternary_circuits.txt. `emit` turns those files into the Rust and CUDA sources of the
bitsliced kernels.
"""

import argparse

from tools.des import search, ternary_search
from tools.des.circuits import S_BOXES
from tools.des.emit import emit_cuda, emit_rust, emit_ternary


def main() -> None:
    boxes = list(range(1, len(S_BOXES) + 1))
    parser = argparse.ArgumentParser(description="Derive circuits for the DES S-boxes.")
    commands = parser.add_subparsers(dest="command", required=True)
    searching = commands.add_parser("search", help="look for smaller circuits")
    searching.add_argument("--ternary", action="store_true", help="the gates of AVX-512")
    searching.add_argument("--rounds", type=int, default=20, help="for each box")
    searching.add_argument("--seed", type=int, default=0)
    searching.add_argument("--box", type=int, choices=boxes, action="append", help="default: all")
    commands.add_parser("emit", help="write the sources from the gate lists")
    arguments = parser.parse_args()
    if arguments.command == "search":
        searcher = ternary_search.search if arguments.ternary else search.search
        searcher(arguments.box or boxes, arguments.rounds, arguments.seed)
    else:
        emit_rust()
        emit_ternary()
        emit_cuda()


main()
