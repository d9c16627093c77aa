"""Circuits whose gates are any function of three inputs, and the file that keeps them.

AVX-512 does such a gate in one instruction. Signals are numbered as in `circuits`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tools.des.circuits import FIRST_GATE, ONES, SOURCES, truth_tables

GATE_LISTS = Path(__file__).with_suffix(".txt")

Inputs = tuple[int, int, int]


class Lut(NamedTuple):
    """A look-up table. For the inputs a, b and c, its output is bit 4a + 2b + c of `table`."""

    table: int
    inputs: Inputs

    def output(self, signals: list[int]) -> int:
        rows = enumerate(minterms(self.inputs, signals))
        return sum([where for row, where in rows if self.table >> row & 1])


@dataclass(frozen=True)
class TernaryCircuit:
    gates: list[Lut]
    outputs: list[int]

    def __len__(self) -> int:
        return len(self.gates)

    def signals(self) -> list[int]:
        signals = list(SOURCES)
        for gate in self.gates:
            signals.append(gate.output(signals))
        return signals

    def computes(self, box: int) -> bool:
        signals = self.signals()
        return [signals[output] for output in self.outputs] == truth_tables(box)


def quadrants(a: int, b: int, within: int) -> tuple[int, int, int, int]:
    """Divide `within` by the values of two signals."""
    low, high = within & ~a, within & a
    return low & ~b, low & b, high & ~b, high & b


def minterms(inputs: Inputs, signals: list[int]) -> tuple[int, ...]:
    """Where the inputs select each row of a table."""
    a, b, c = signals[inputs[0]], signals[inputs[1]], signals[inputs[2]]
    return quadrants(b, c, a ^ ONES) + quadrants(b, c, a)


def load() -> dict[int, TernaryCircuit]:
    """Read the gate lists by box number, checking each against its table."""
    circuits = {}
    for paragraph in GATE_LISTS.read_text().split("\n\n")[1:]:
        (_, box), *gates, (_, *outputs) = map(str.split, paragraph.splitlines())
        circuit = TernaryCircuit(
            [Lut(int(table, 16), (int(a), int(b), int(c))) for _, _, table, a, b, c in gates],
            [int(output) for output in outputs],
        )
        if not circuit.computes(int(box)):
            raise SystemExit(f"{GATE_LISTS}: box {box} does not match its table")
        circuits[int(box)] = circuit
    return circuits


def save(circuits: dict[int, TernaryCircuit]) -> None:
    lines = [
        "# Written by the search. Signals 0 to 5 are a box's input bits.",
        "# Inputs and outputs are most significant first. `T a b c` is bit 4a + 2b + c of T.",
    ]
    for box, circuit in sorted(circuits.items()):
        lines += ["", f"box {box}"]
        for signal, (table, (a, b, c)) in enumerate(circuit.gates, FIRST_GATE):
            lines.append(f"{signal} = {table:#04x} {a} {b} {c}")
        lines.append(f"outputs {' '.join(map(str, circuit.outputs))}")
    GATE_LISTS.write_text("\n".join(lines) + "\n")
