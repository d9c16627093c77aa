"""From source to a bitstream, for each board."""

from dataclasses import dataclass
from pathlib import Path

from offload.devices.fpga.builds import BUILDS, suite_mask
from tools.fpga import programs
from tools.fpga.programs import Design
from tools.fpga.reports import ECP5, XC7, Chip, FlowError

CLOCK_MHZ = 50
"""What the PLL in each board's top level makes."""


@dataclass(frozen=True)
class Board:
    name: str
    chip: Chip
    top_baud: int

    @property
    def folder(self) -> Path:
        return Path("hdl/boards", self.name)

    def design(self, build: str, baud: int) -> Design:
        if not 0 < baud <= self.top_baud:
            raise FlowError(f"BAUD must be from 1 to {self.top_baud} on the {self.name}.")
        parameters = {"SUITES": suite_mask(BUILDS[build]), "BAUD": baud}
        return Design(self.folder / f"{self.name}.v", parameters)


# The ULX3S's baud rate is limited by its USB chip, the Arty's by our receiver's 8 clocks a bit.
ULX3S = Board("ulx3s", ECP5, 3_000_000)
ARTY = Board("arty", XC7, CLOCK_MHZ * 1_000_000 // 8)
BOARDS = {board.name: board for board in (ULX3S, ARTY)}


def fit(board: Board, design: Design, folder: Path) -> None:
    area = programs.synthesise(design, board.chip, folder)
    print(f"{design}, by Yosys, on the {board.chip.name}:\n{area}")
    _refuse(area.problems())


def bitstream(board: Board, design: Design, folder: Path, seed: int) -> None:
    """A build that fails leaves no bitstream, not even an older one, for `make flash` to find."""
    output = folder / "strongroom.bit"
    output.unlink(missing_ok=True)
    if board is ARTY:
        _vivado(design, folder)
    else:
        _nextpnr(design, folder, seed, output)
    print(f"Wrote {output}.")


def _nextpnr(design: Design, folder: Path, seed: int, output: Path) -> None:
    _refuse(programs.synthesise(design, ECP5, folder).problems())
    config = folder / "strongroom.config"
    pins = ("--lpf", ULX3S.folder / "ulx3s.lpf")
    route = programs.route(folder, seed, *pins, *programs.LOOSELY, "--textcfg", config)
    print(f"{design}, routed on the {ECP5.name}:\n{route.area}")
    print(f"Clock: {route.constraint_mhz:g} MHz, and could be {route.mhz:.1f}")
    _refuse(route.problems(CLOCK_MHZ))
    programs.run("yowasp-ecppack", "--compress", config, output, log=folder / "ecppack.log")


def _vivado(design: Design, folder: Path) -> None:
    programs.run(
        "vivado",
        *("-mode", "batch", "-nolog", "-nojournal"),
        *("-source", (ARTY.folder / "build.tcl").absolute()),
        *("-tclargs", design.parameters["SUITES"], design.parameters["BAUD"]),
        log=folder / "vivado.log",
        cwd=folder,
    )


def _refuse(problems: list[str]) -> None:
    if problems:
        raise FlowError("\n".join(problems))
