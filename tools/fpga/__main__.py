"""The FPGA flow. Run it from the top of the checkout, or through the targets in hdl/hdl.mk."""

import argparse
import sys
from pathlib import Path

from offload.devices.fpga.builds import BUILDS, DEFAULT_BAUD
from tools.fpga import boards, codesign, figures, lint
from tools.fpga.reports import FlowError


def parse(arguments: list[str]) -> argparse.Namespace:
    build = argparse.ArgumentParser(add_help=False)
    build.add_argument("--board", choices=boards.BOARDS, default="ulx3s")
    build.add_argument("--build", choices=BUILDS, default="default")
    build.add_argument("--baud", type=int, default=DEFAULT_BAUD)
    build.add_argument("--folder", type=Path, required=True, help="for the results and logs")
    seed = argparse.ArgumentParser(add_help=False)
    seed.add_argument("--seed", type=int, default=1, help="for nextpnr's placement")

    parser = argparse.ArgumentParser(prog="python -m tools.fpga", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("bitstream", parents=[build, seed], help="build for a board")
    commands.add_parser("fit", parents=[build], help="check a build's size with Yosys")
    commands.add_parser("lint", help="run Verilator's lint on everything")
    commands.add_parser("codesign", help="compare the soft processor's builds")
    table = commands.add_parser("figures", parents=[seed], help="measure each core alone")
    table.add_argument("cores", nargs="*", help=f"any of {', '.join(figures.CORES)}; default all")
    table.add_argument("--again", action="store_true", help="ignore finished results")
    return parser.parse_args(arguments)


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    try:
        if options.command == "lint":
            lint.lint()
        elif options.command == "codesign":
            codesign.tables()
        elif options.command == "figures":
            figures.table(options.cores, options.seed, options.again)
        else:
            board = boards.BOARDS[options.board]
            design = board.design(options.build, options.baud)
            if options.command == "fit":
                boards.fit(board, design, options.folder)
            else:
                boards.bitstream(board, design, options.folder, options.seed)
    except FlowError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
