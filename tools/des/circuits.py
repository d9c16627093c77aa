"""Circuits, the tables that they must match, and the file that keeps them.

A signal is a truth table: bit v of a 64-bit integer is its value for the 6-bit input v.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

GATE_LISTS = Path(__file__).with_suffix(".txt")

# Four rows of sixteen hexadecimal entries for each box.
S_BOXES = (
    "e4d12fb83a6c5907 0f74e2d1a6cb9538 41e8d62bfc973a50 fc8249175b3ea06d",
    "f18e6b34972dc05a 3d47f28ec01a69b5 0e7ba4d158c6932f d8a13f42b67c05e9",
    "a09e63f51dc7b428 d709346a285ecbf1 d6498f30b12c5ae7 1ad069874fe3b52c",
    "7de3069a1285bc4f d8b56f03472c1ae9 a690cb7df13e5284 3f06a1d8945bc72e",
    "2c417ab6853fd0e9 eb2c47d150fa3986 421bad78f9c5630e b8c71e2d6f09a453",
    "c1af92680d34e75b af427c9561de0b38 9ef528c3704a1db6 432c95fabe17608d",
    "4b2ef08d3c975a61 d0b7491ae35c2f86 14bdc37eaf680592 6bd814a7950fe23c",
    "d2846fb1a93e50c7 1fd8a374c56b0e92 7b419ce206adf358 21e74a8dfc90356b",
)

ONES = 2**64 - 1
# Signals 0 to 5 are the input bits, most significant first. Signal 6 makes NOT an XOR.
SOURCES = (*(sum((v >> (5 - bit) & 1) << v for v in range(64)) for bit in range(6)), ONES)
ONE = 6
FIRST_GATE = len(SOURCES)

# What AVX2 and NEON each do in one instruction.
OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "and_not": lambda a, b: a & ~b,
}


class Gate(NamedTuple):
    operation: str
    a: int
    b: int


@dataclass(frozen=True)
class Circuit:
    """Gate i drives signal FIRST_GATE + i. The outputs are most significant first."""

    gates: list[Gate]
    outputs: list[int]

    def __len__(self) -> int:
        return len(self.gates)

    def signals(self) -> list[int]:
        signals = list(SOURCES)
        for operation, a, b in self.gates:
            signals.append(OPERATIONS[operation](signals[a], signals[b]))
        return signals

    def computes(self, box: int) -> bool:
        signals = self.signals()
        return [signals[output] for output in self.outputs] == truth_tables(box)


def truth_tables(box: int) -> list[int]:
    """Return the four output signals of a box, numbered from 1."""
    rows = S_BOXES[box - 1].split()
    entries = [int(rows[v >> 4 & 2 | v & 1][v >> 1 & 15], 16) for v in range(64)]
    return [sum((e >> bit & 1) << v for v, e in enumerate(entries)) for bit in (3, 2, 1, 0)]


def load() -> dict[int, Circuit]:
    """Read the gate lists by box number, checking each against its table."""
    circuits = {}
    for paragraph in GATE_LISTS.read_text().split("\n\n")[1:]:
        (_, box), *gates, (_, *outputs) = map(str.split, paragraph.splitlines())
        circuit = Circuit(
            [Gate(operation, int(a), int(b)) for _, _, operation, a, b in gates],
            [int(output) for output in outputs],
        )
        if not circuit.computes(int(box)):
            raise SystemExit(f"{GATE_LISTS}: box {box} does not match its table")
        circuits[int(box)] = circuit
    return circuits


def save(circuits: dict[int, Circuit]) -> None:
    lines = [
        "# Written by the search. Signals 0 to 5 are a box's input bits and 6 is all ones.",
        "# Inputs and outputs are most significant first. `and_not a b` is a & ~b.",
    ]
    for box, circuit in sorted(circuits.items()):
        lines += ["", f"box {box}"]
        lines += [f"{s} = {op} {a} {b}" for s, (op, a, b) in enumerate(circuit.gates, FIRST_GATE)]
        lines.append(f"outputs {' '.join(map(str, circuit.outputs))}")
    GATE_LISTS.write_text("\n".join(lines) + "\n")
