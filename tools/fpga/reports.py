"""Reads the reports of Yosys and nextpnr, and holds them against limits. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

FULL_PERCENT = 70
"""A build must take less than this of every resource."""


class FlowError(Exception):
    """The message is for whoever ran make."""


@dataclass(frozen=True)
class Chip:
    name: str
    capacity: Mapping[str, int]
    costs: Mapping[str, tuple[str, float]]
    """For each type of cell, the resource that it takes, and how much."""
    free: frozenset[str]
    """Cells that take none of those resources."""


XC7 = Chip(
    "XC7A100T",
    {"LUT": 63_400, "FF": 126_800, "BRAM": 135, "DSP": 240},
    {
        **{f"LUT{inputs}": ("LUT", 1) for inputs in range(1, 7)},
        **dict.fromkeys(["INV", "SRL16E", "SRLC32E", "RAM32X1S", "RAM64X1S"], ("LUT", 1)),
        **dict.fromkeys(["RAM32X1D", "RAM64X1D", "RAM128X1S"], ("LUT", 2)),
        **dict.fromkeys(["RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"], ("LUT", 4)),
        **dict.fromkeys(["FDRE", "FDSE", "FDCE", "FDPE"], ("FF", 1)),
        "RAMB18E1": ("BRAM", 0.5),
        "RAMB36E1": ("BRAM", 1),
        "DSP48E1": ("DSP", 1),
    },
    frozenset(["CARRY4", "MUXF7", "MUXF8", "BUFG", "PLLE2_BASE"]),
)
ECP5 = Chip(
    "LFE5U-85F",
    {"LUT": 83_640, "FF": 83_640, "BRAM": 208, "DSP": 156},
    {
        "LUT4": ("LUT", 1),
        "CCU2C": ("LUT", 2),
        "TRELLIS_DPR16X4": ("LUT", 6),  # Four hold the bits, and the write port displaces two.
        "TRELLIS_FF": ("FF", 1),
        "DP16KD": ("BRAM", 1),
        "PDPW16KD": ("BRAM", 1),
        "MULT18X18D": ("DSP", 1),
    },
    frozenset(["PFUMX", "L6MUX21", "EHXPLLL"]),
)
_NEXTPNR_NAMES = {"TRELLIS_COMB": "LUT", "TRELLIS_FF": "FF", "DP16KD": "BRAM", "MULT18X18D": "DSP"}


@dataclass(frozen=True)
class Area:
    used: Mapping[str, float]
    capacity: Mapping[str, int]

    def __str__(self) -> str:
        return "\n".join(self._line(name) for name, used in self.used.items() if used)

    def problems(self) -> list[str]:
        return [
            f"{self._line(name)} is not under {FULL_PERCENT}% of the chip."
            for name, used in self.used.items()
            if used and 100 * used >= FULL_PERCENT * self.capacity[name]
        ]

    def _line(self, name: str) -> str:
        used, capacity = self.used[name], self.capacity[name]
        return f"{name}: {used:,g} of {capacity:,} ({used / capacity:.1%})"


@dataclass(frozen=True)
class Route:
    area: Area
    mhz: float
    constraint_mhz: float
    slowest_path: str

    def problems(self, mhz: float) -> list[str]:
        found = self.area.problems()
        if abs(self.constraint_mhz - mhz) > 0.01:
            found.append(f"The clock is {self.constraint_mhz:g} MHz, and should be {mhz:g}.")
        if self.mhz < mhz:
            found.append(f"Timing is missed: {self.mhz:.2f} MHz of {mhz:g}, {self.slowest_path}.")
        return found


def read_yosys(stat: Mapping[str, Any], chip: Chip) -> Area:
    """From `stat -json` on a flattened design."""
    used = dict.fromkeys(chip.capacity, 0.0)
    for cell, count in stat["design"]["num_cells_by_type"].items():
        if cell in chip.costs:
            resource, cost = chip.costs[cell]
            used[resource] += count * cost
        elif cell not in chip.free and cell != "$scopeinfo":
            raise FlowError(f"Yosys made {cell} cells, whose size on the {chip.name} is unknown.")
    return Area(used, chip.capacity)


def read_nextpnr(report: Mapping[str, Any]) -> Route:
    """From `--report`, on a design with one clock."""
    if len(report["fmax"]) != 1:
        raise FlowError(f"nextpnr timed {len(report['fmax'])} clocks, and there should be one.")
    (clock,) = report["fmax"].values()
    rows = {_NEXTPNR_NAMES.get(name, name): row for name, row in report["utilization"].items()}
    area = Area(
        {name: row["used"] for name, row in rows.items()},
        {name: row["available"] for name, row in rows.items()},
    )
    path = next(each["path"] for each in report["critical_paths"] if each["from"] == each["to"])
    ends = f"from {path[0]['to']['cell']} to {path[-1]['to']['cell']}"
    return Route(area, clock["achieved"], clock["constraint"], ends)
